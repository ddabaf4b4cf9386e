/* Traces the descendants of a program that gdb runs, since cuda-gdb can follow only one process. At a crash, it gives
 * the process to a second gdb. */
#pragma once

#include "autopsy.h"
#include "worker/start/tracee.h"

struct follower {
    const char *gdb, *core;
    unsigned reports;
    VEC(struct blow) handled;
};

/* Takes a child that is held, and that gdb is just letting go. */
void follower_adopt(struct held *child);
/* Deals with what has happened, but leaves our own child to its caller. Gives the time at which to call it again. */
int64_t follower_serve(struct follower *follower, pid_t own_child);
