/* Ctrl-C for the server's process. The server would send SIGINT to its whole process group. That does not stop a
 * program that blocks it, and one that is still pending at a detach would kill it. So we stop the process with SIGSTOP,
 * and tell gdb that it was SIGINT. */
#pragma once

#include "ledger.h"

struct interrupt {
    bool wanted; /* gdb has yet to hear of it */
    bool sent;
};

/* In either form: the byte, or non-stop mode's packet. */
bool interrupt_is_asked(const struct rsp_item *item);
/* For gdb's lists of the signals that the server is to pass on unreported, or to deliver at a detach: the list without
 * SIGSTOP, since ours must be reported and must never arrive. Null for any other item. */
char *interrupt_edit_signals(const struct rsp_item *item);
/* Call before the ledger sees the item. Gives a signal for the process, or 0. True when the item is not for the server;
 * there may then be an answer for gdb. */
bool interrupt_from_gdb(struct interrupt *interrupt, const struct ledger *ledger, const struct rsp_item *item,
                        struct buffer *to_gdb, int *signal);
/* True when gdb gets another packet in place of this one. */
bool interrupt_from_server(struct interrupt *interrupt, const struct ledger *ledger, const struct rsp_item *item,
                           struct buffer *to_gdb);
