/* Sessions whose debugger or program has our input and output. */
#pragma once

#include "cli/stdio/host_stdio.h"
#include "host_session.h"

enum { NO_BOARD_DEBUGGER = -2 };

/* Returns gdb's exit code; -1 after saying why; or, unless --on-board was given, NO_BOARD_DEBUGGER. */
int on_board_debug(struct host_session *session);

/* Connects a session that has started, and carries it to its end. Gives the exit code, or -1 after saying why. */
int on_board_carry(struct host_session *session, struct host_stdio *stdio);
/* Lets go of the session, once all is fetched. */
void on_board_leave(struct host_session *session, struct host_stdio *stdio);
