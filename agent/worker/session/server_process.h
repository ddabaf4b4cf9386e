/* cuda-gdbserver's process, as a part of the loop. */
#pragma once

#include "link.h"

/* Its owner is a server_link. */
extern const struct loop_part server_part;

/* Starts the server with that command and those surroundings, and waits until it answers. If not, `detail` says why. */
bool server_start(struct server_link *link, struct spawn how, pid_t target);
/* Ends the session, as if the server had given this reason. */
void server_give_up(struct server_link *link, const char *detail);
/* Sets `detail` from the last words of a server that has ended. */
void server_explain_end(struct server_link *link);
