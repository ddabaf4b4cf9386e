/* What the worker does for the command line's relay, so that the relay can save round trips. */
#pragma once

#include "link.h"

enum { READER_INTERVAL_MS = 100 };

/* Takes what follows RSP_OURS in one of the relay's notices. */
void relay_take_notice(struct server_link *link, const char *notice);
/* Call with each of gdb's items. True for a request that we have already made in gdb's place. */
bool relay_has_asked(struct relay_state *relay, const struct rsp_item *item);
/* Answers the server from the table that the relay sent, where that has the very name. True if so. */
bool relay_answer_symbol(struct server_link *link, const struct rsp_item *item);
/* Call with each item on its way to gdb. Notices for the relay may be added to go before it. */
void relay_annotate(struct server_link *link, const struct rsp_item *item, struct buffer *to_gdb);
/* Typed lines belong to gdb, unless the program is waiting for one. Returns when to look again. */
int64_t relay_look_for_reader(struct server_link *link);
