/* How a gdb that we start reaches us. */
#pragma once

#include <stdbool.h>

/* A session that ends gives its program SIGHUP and a grace, which must not turn into a stop in gdb. The command
 * prints a table unless it stands in a script. */
#define GDB_PASS_HANG_UP "handle SIGHUP nostop noprint pass"

/* In an attach, the worker lets gdb kill the process only after the first of these `monitor` commands. With the script,
 * a typed `kill` does, and `run` does not. */
#define GDB_ALLOW_KILL "allow-kill"
#define GDB_FORBID_KILL "forbid-kill"
#define GDB_HOOK(command, word) "define hook-" command "\nmonitor " word "\nend\n"
#define GDB_ATTACH_SCRIPT \
    GDB_HOOK("kill", GDB_ALLOW_KILL) \
    GDB_HOOK("run", GDB_FORBID_KILL) \
    GDB_HOOK("start", GDB_FORBID_KILL) "set displaced-stepping off\n" GDB_PASS_HANG_UP "\n"

struct dial {
    int listener;     /* for a gdb that can connect to a unix socket */
    int ours, theirs; /* for one that cannot; the second must be its descriptor 3 */
    char *command;
};
#define DIAL_NONE \
    { -1, -1, -1 }

/* The folder, which may be null, must keep others out. 0 or a negative errno. */
int dial_open(struct dial *dial, bool unix_sockets, const char *folder);
/* Once the listener is readable. */
void dial_accept(struct dial *dial);
void dial_close(struct dial *dial);
