/* Passes a job's frames on while it is in a container. When the container stops, the kernel kills the job, so only
 * someone outside can tell the agent why. */
#pragma once

#include "worker/worker.h"

enum { JOB_FD = 1 };

/* `first` is what the job is to get before the agent's next frames, and `statm` is that file of the container's first
 * process. It exits with 0 once the job has gone. */
__attribute__((noreturn)) void forwarder_serve(struct worker *worker, const char *name, int statm, struct buffer first);
