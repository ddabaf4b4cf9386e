/* The processes that a job has started, however deep. The job is a subreaper, so none gets away by being orphaned. */
#pragma once

#include "probe/process.h"

/* What to do while they take their time. It returns by the deadline, and may reap. */
struct pastime {
    void (*until)(void *context, int64_t deadline);
    void *context;
};

/* Those that are alive and that a debugger holds. */
pid_list descendants_traced(void);
/* Kills these debuggers, each with its process group and what it holds. A pid may be 0. */
void descendants_kill_debuggers(pid_t one, pid_t other);
/* False if some are still there after that time. A null pastime sleeps. */
bool descendants_await(int milliseconds, const struct pastime *pastime);
/* SIGTERM, a grace, and SIGKILL. */
void descendants_end(const struct pastime *pastime);
