/* Stays on the board while a job is in a container, and passes its frames on. When the container stops, the kernel
 * kills the job, so only someone outside can tell the agent why. */
#pragma once

#include "view.h"

/* `inside` is the connection to the job, and `entering` the parent of its keeper. */
__attribute__((noreturn)) void forwarder_serve(const struct container *container, const struct view *view, int inside,
                                               pid_t entering);
