/* A thread that was told to step goes on stepping once its tracer has died, and is killed by the SIGTRAP. So the
 * kernel's stepping is switched off before the server hears that the thread has stopped. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)
/* Call with each report of waitpid(), which it may change. True when the server is not to see this one. */
bool steps_take(pid_t thread, int *status, bool stepping);
#pragma GCC visibility pop
