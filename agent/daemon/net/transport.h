/* Carries a session's stream to one debugger: over an upgraded request, or one connection to the `listen` port. */
#pragma once

#include "address.h"
#include "loop/channel.h"

/* Of a connection that libmicrohttpd still owns. */
struct loan {
    void (*give_back)(struct loan *loan);
};

struct transport {
    const char *name; /* for the log */
    unsigned link_timeout;
    watch_callback moved; /* the debugger has come, or its channel has news */
    void *owner;

    enum { TRANSPORT_NONE, TRANSPORT_LISTENING, TRANSPORT_OPEN, TRANSPORT_DRAINING } state;
    struct channel channel;
    struct loan *loan;
    int listener;
    struct watch listening;
    struct address expected;
    unsigned turned_away;
};

/* Opens a port for a caller from that host. Returns 0 or a negative errno. */
int transport_listen(struct transport *transport, const struct address *at, const struct address *expected);
/* Takes an upgraded connection, and what had come on it already. On failure the loan is not taken. */
bool transport_adopt(struct transport *transport, int fd, struct loan *loan, const char *early, size_t early_size);
/* Sends what is queued and then the end of the stream. The debugger closes first, so that no reset can cut that off. */
void transport_drain(struct transport *transport);
void transport_close(struct transport *transport);
