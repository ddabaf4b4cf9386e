/* A session as the host has it: what run, attach and pipe share. Functions that return int give 0, or -1 after saying
 * why. */
#pragma once

#include "relay.h"

struct session {
    const struct options *options;
    struct client client;
    json_t *report; /* the board's status */
    struct upload upload;
    struct sysroot sysroot;
    json_t *document; /* the board's answer */
    struct relay relay;
};

/* Chooses the board, and asks its status. */
int session_open(struct session *session, const struct options *options);
/* Sends the program of the operands, and has the board start it. */
int session_launch(struct session *session, bool interactive);
int session_attach(struct session *session);
/* Opens the debugger's stream, unless it is open. */
int session_connect(struct session *session);
/* Relays between gdb and the board until one of them is gone, and ends the session. */
void session_relay(struct session *session, int gdb_in, int gdb_out, int output);
void session_close(struct session *session);
#define AUTO_SESSION CLEANUP(session_close)
