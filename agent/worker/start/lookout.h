/* Follows a process and its descendants until one starts the wanted program, and holds that at its first instruction.
 * It goes by ptrace, so that no change to the environment can shake it off. Afterwards none of them is traced. */
#pragma once

#include "base/strv.h"
#include "tracee.h"

/* The agent gives a job two minutes for its start. */
enum { LOOKOUT_SECONDS = 100 };

struct lookout {
    pid_t first;      /* it must have stopped itself with SIGSTOP */
    const char *name; /* null for whatever the first process starts */
    int64_t deadline;
    int signals; /* as of keeper_signals() */
    /* Is called while there is nothing to do, and returns a descriptor that is worth another call; or -1. */
    int (*tend)(void *context);
    void *context;

    enum { LOOKOUT_HOLDS, LOOKOUT_ALL_ENDED, LOOKOUT_TIMED_OUT, LOOKOUT_STOPPED, LOOKOUT_FAILED } outcome;
    int error;        /* with the last of those */
    int exit_code;    /* of the first process, once it has ended */
    struct strv seen; /* the names of the other programs */
    struct held held;
};

void lookout_keep(struct lookout *lookout);
