/* Lets an attached process go unharmed, however the session ends. Left to itself, a server that loses its input leaves
 * its traps in the process and the GPU suspended; and at gdb's own `detach` it delivers the signal that ended a
 * function call, or leaves the thread inside the function. */
#pragma once

#include "backend.h"

/* The process's tracer, if that is this server or a child of a script of that pid. Otherwise 0. */
pid_t detach_holder(pid_t pid, pid_t server);

/* In place of gdb's D packet. `fd` is our end of the server's connection, which goes on. True once it has let go. */
bool detach_for_gdb(struct ledger *ledger, int fd);

/* In place of gdb's packet that ends the back end, which it sends before a `kill` that we then refuse. The GPU would
 * stay suspended for good. So this lets it run, and keeps the back end for the detach. False if the packet does no
 * harm. */
bool detach_keep_backend(struct ledger *ledger, int fd);

struct lost_session {
    pid_t server;
    int fd;
    const char *server_path; /* for another server, if that one has died */
    const struct backend_fifos *fifos;
};
/* When gdb has gone. A second process can take over from one that was killed in here. */
void detach(struct ledger *ledger, const struct lost_session *session);
/* The moment that the server has died: stops the process before it runs into what the server has left. */
void detach_freeze(const struct ledger *ledger, pid_t server);
