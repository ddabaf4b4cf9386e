/* A session for the host's gdb, through the relay. Functions that return int give 0, or -1 after saying why. */
#pragma once

#include "cli/relay/pump.h"
#include "host_session.h"

struct relayed {
    struct host_session *session;
    struct client control; /* asks for the status and the session, and becomes the tunnel */
    json_t *report, *request;
    struct pump pump;
};

/* Asks for the board's status, and meanwhile prepares the session. */
int relayed_open(struct relayed *relayed, struct host_session *session);
/* For an attach, before gdb is chosen. The process may turn out to be in a container, with its own server and
 * libraries. It is not touched yet. */
int relayed_find_process(struct relayed *relayed);
int relayed_start(struct relayed *relayed, bool interactive);
/* The file for gdb to read: the host's own, or the board's as the sysroot has it. Null when there is neither. */
char *relayed_program(const struct relayed *relayed);
/* Relays between gdb and the board until one of them is gone, ends the session, and fetches the results. */
int relayed_serve(struct relayed *relayed, int gdb_in, int gdb_out, int output);
void relayed_close(struct relayed *relayed);
#define AUTO_RELAYED CLEANUP(relayed_close)

/* Tells gdb each second that we are alive, until stopped. It is a process, because hashing holds up the loop. */
pid_t keepalive_start(int gdb_out);
void keepalive_stop(pid_t pid);
