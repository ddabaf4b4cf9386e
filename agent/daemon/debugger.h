/* The debugger's side of a session: an upgraded request, or one connection to the `listen` port. */
#pragma once

#include <microhttpd.h>

#include "channel.h"

struct debugger {
    struct session *session;
    struct channel channel;
    struct MHD_UpgradeResponseHandle *upgrade;
    int listener;
    struct watch listening;
    unsigned turned_away;
};

void debugger_init(struct debugger *debugger, struct session *session);
/* Opens the port, on the address at which the session was asked for. Returns 0 or a negative errno. */
int debugger_listen(struct debugger *debugger);
/* Takes an upgraded connection, and what had come on it already. */
bool debugger_adopt(struct debugger *debugger, int fd, struct MHD_UpgradeResponseHandle *upgrade, const char *early,
                    size_t early_size);
/* Queues bytes from the worker. debugger_balance() sends them, and pauses whichever side is ahead. */
void debugger_add(struct debugger *debugger, const char *data, size_t length);
void debugger_balance(struct debugger *debugger);
void debugger_close(struct debugger *debugger);
/* For a session that has ended: the server's last packets still go out. */
void debugger_close_when_sent(struct debugger *debugger);
