/* What gdb has done to an attached process, and someone must undo if gdb does not. Plain data, so that it can live in
 * shared memory. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "rsp/tracker.h"

enum { MAX_BREAKPOINTS = 16384, MAX_CALLS = 8, MAX_REGISTERS_TEXT = 1 << 16 };

/* The variables and functions by which a debugger turns libcuda's debug mode on and off. */
enum driver_symbol {
    DRIVER_ATTACH,
    DRIVER_DETACH,
    DRIVER_CALLS_DEBUGGER,
    DRIVER_INITIALIZED,
    DRIVER_NEEDS_CLEANUP,
    DRIVER_CAPABILITIES,
    DRIVER_SUSPENDED_DEVICES,
    DRIVER_SESSION,
    DRIVER_SYMBOLS
};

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
    uint64_t pc, stack;  /* as last written */
    uint64_t returns_to; /* likewise, until it has run: a call within it changes nothing of where it ends */
    bool has_run;
    bool parked; /* it stands still, and the kernel has the registers from before the call */
    int fault;   /* the signal, in gdb's numbering, by which the function has crashed; or 0 */
    char registers[MAX_REGISTERS_TEXT];
};

struct ledger {
    pid_t target;            /* 0 for a launched program, and once it has ended or gdb has detached */
    bool native;             /* its registers are those of rsp/registers.h */
    bool attaching, killing; /* gdb has asked for that, and waits for the answer */
    struct tracker tracker;
    struct function_call calls[MAX_CALLS]; /* at most one for a thread */
    unsigned own_packets;                  /* whose answers are not for gdb */
    char features[1024];                   /* gdb's qSupported, which decides the form of registers and threads' ids */
    uint64_t driver[DRIVER_SYMBOLS];       /* libcuda's addresses, once they have been found */
    char initialize[64];                   /* cuda-gdb's first CUDA packet; empty with any other gdb */
    uint32_t major;                        /* of the debugger API */
    bool reached_backend;                  /* gdb has sent it a request */
    size_t breakpoint_count;
    struct breakpoint breakpoints[MAX_BREAKPOINTS];
};

#define LEDGER_FOREACH(each, ledger) \
    for (const struct breakpoint *each = (ledger)->breakpoints; \
         each < (ledger)->breakpoints + (ledger)->breakpoint_count; each++)

#define CALLS_FOREACH(each, ledger) \
    for (struct function_call *each = (ledger)->calls; each < (ledger)->calls + MAX_CALLS; each++)

/* Call with each item before it goes to the server; a question of our own may be queued before it. False when it
 * could not be noted, and must not go. */
bool ledger_from_gdb(struct ledger *ledger, const struct rsp_item *item, struct buffer *to_server);
/* False for the answer to such a question, which is not for gdb. */
bool ledger_from_server(struct ledger *ledger, const struct rsp_item *item);

/* Queues a packet of our own, whose answer gdb is not to see. */
void ledger_add_packet(struct ledger *ledger, struct buffer *to_server, const char *command, const char *argument);
/* For a packet that resumes the process and would deliver the signal of a function that gdb called, and that crashed.
 * Queues what gives the thread its registers back, and returns the packet without the signal. Else null. */
char *ledger_unwind_crash(struct ledger *ledger, const struct rsp_item *item, struct buffer *to_server);
/* When the process has stopped: queues what lets a thread go on from before its call, should the server die. The server
 * has read the thread's present registers, and writes them back before that runs again. */
void ledger_park_calls(struct ledger *ledger, struct buffer *to_server);
/* When gdb detaches: registers that its user has set stand, unless they are those of a call. */
void ledger_settle_edits(struct ledger *ledger);
/* From now on the process, or its pid, may be another's. */
void ledger_forget_target(struct ledger *ledger);

/* The target's memory, to read and write; or -1. */
int ledger_open_memory(const struct ledger *ledger);
/* The word at an address of it; 0 if that cannot be read. */
uint64_t ledger_peek(const struct ledger *ledger, uint64_t address);
/* For a server that hung or was killed: takes its traps out of the process's code. */
void ledger_repair_code(const struct ledger *ledger);
