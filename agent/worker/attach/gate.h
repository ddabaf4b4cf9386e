/* What gdb may do to an attached process. Whatever could not be undone is refused, with the reason. */
#pragma once

#include "ledger.h"

struct gate {
    pid_t admitted; /* the one process that this session was judged for; 0 for a launch */
    bool may_kill;
    bool memory_checked;  /* since the process last ran */
    char *passed_signals; /* gdb's last QPassSignals */
};

/* What becomes of one of gdb's packets. With none of these, it goes to the server as it is. */
struct ruling {
    const char *refusal;
    char *answer;    /* in the server's place */
    char *rewritten; /* for the server in its place */
    bool detaches;   /* the caller does that, and answers */
};

struct ruling gate_rule(struct gate *gate, const struct ledger *ledger, const struct rsp_item *item);
void ruling_free(struct ruling *ruling);

/* Whether it is gdb's `monitor` with this command. */
bool is_monitor_command(const struct rsp_item *item, const char *command);
