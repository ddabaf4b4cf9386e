/* A session as the host has it: what run, attach and pipe share. Functions that return int give 0, or -1 after saying
 * why. */
#pragma once

#include "cli/relay/pump.h"
#include "cli/transfer/upload.h"

struct host_session {
    const struct options *options;
    struct client client;
    json_t *report; /* the board's status */
    struct upload upload;
    struct sysroot sysroot;
    json_t *document; /* the board's answer */
    struct pump pump;
};

/* Chooses the board, and asks its status. */
int host_session_open(struct host_session *session, const struct options *options);
/* Sends the program of the operands, and has the board start it. */
int host_session_launch(struct host_session *session, bool interactive);
int host_session_attach(struct host_session *session);
/* Relays between gdb and the board until one of them is gone, and ends the session. */
void host_session_relay(struct host_session *session, int gdb_in, int gdb_out, int output);
void host_session_close(struct host_session *session);
#define AUTO_SESSION CLEANUP(host_session_close)

/* Tells gdb each second that we are alive, until stopped. It is a process, because hashing holds up the loop. */
pid_t keepalive_start(int gdb_out);
void keepalive_stop(pid_t pid);
