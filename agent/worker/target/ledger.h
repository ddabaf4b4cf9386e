/* What gdb has done to an attached process, and someone must undo if gdb does not. Plain data, so that it can live in
 * shared memory. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "rsp/tracker.h"

enum { MAX_BREAKPOINTS = 16384, MAX_REGISTERS_TEXT = 1 << 16 };

struct breakpoint {
    uint64_t address;
    unsigned type, kind; /* as in a Z packet; or BREAKPOINT_DEVICE, and which */
    bool lifted;
    bool saved;
    unsigned char original[4];
};
enum { BREAKPOINT_DEVICE = 9 };

/* A thread that was made to call a function. cuda-gdb does that at each attach and detach. Left so, it would crash as
 * the function returns. */
struct function_call {
    enum {
        CALL_NONE,
        CALL_ASKED,   /* the server has yet to say what the registers were */
        CALL_EDITED,  /* they were changed since the thread last ran */
        CALL_RUNNING, /* it has run in the function */
    } phase;
    char thread[40];
    uint64_t pc, stack, returns_to; /* as last written */
    char registers[MAX_REGISTERS_TEXT];
};

struct ledger {
    pid_t target;              /* 0 for a launched program, and once it has ended or gdb has detached */
    bool native;               /* its registers are those of rsp/registers.h */
    bool attaching, detaching; /* gdb has asked for that, and waits for the answer */
    struct tracker tracker;
    struct function_call call;
    char initialize[64];  /* cuda-gdb's first CUDA packet; empty with any other gdb */
    uint32_t major;       /* of the debugger API */
    bool reached_backend; /* gdb has sent it a request */
    size_t breakpoint_count;
    struct breakpoint breakpoints[MAX_BREAKPOINTS];
};

#define LEDGER_FOREACH(each, ledger) \
    for (const struct breakpoint *each = (ledger)->breakpoints; \
         each < (ledger)->breakpoints + (ledger)->breakpoint_count; each++)

/* Call with each item before it goes to the server; a question of our own may be queued before it. False when it
 * could not be noted, and must not go. */
bool ledger_from_gdb(struct ledger *ledger, const struct rsp_item *item, struct buffer *to_server);
/* False for the answer to such a question, which is not for gdb. */
bool ledger_from_server(struct ledger *ledger, const struct rsp_item *item);

/* The target's memory, to read and write; or -1. */
int ledger_open_memory(const struct ledger *ledger);
/* For a server that hung or was killed: takes its traps out of the process's code. */
void ledger_repair_code(const struct ledger *ledger);
