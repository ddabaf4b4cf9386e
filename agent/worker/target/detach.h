/* Lets an attached process go unharmed when gdb has not: does what gdb's own `detach` would have done. A server that
 * merely loses its input leaves its traps in the process, which dies of them, and the GPU suspended. */
#pragma once

#include "backend.h"

/* The process's tracer, if that is this server or a child of a script of that pid. Otherwise 0. */
pid_t detach_holder(pid_t pid, pid_t server);
/* `fd` is our end of the server's connection. A second process can take over from one that was killed in here. */
void detach(struct ledger *ledger, pid_t server, int fd, const struct backend_fifos *fifos);
