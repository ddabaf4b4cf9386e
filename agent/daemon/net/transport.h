/* Carries a session's stream to one debugger: over an upgraded request, or one connection to the `listen` port. A
 * lasting stream goes on over further upgraded requests. */
#pragma once

#include "address.h"
#include "loop/channel.h"
#include "wire/lasting.h"

/* Of a connection that libmicrohttpd still owns. */
struct loan {
    void (*give_back)(struct loan *loan);
    const struct peer *peer;
};

struct transport {
    const char *name; /* for the log */
    unsigned link_timeout;
    watch_callback moved; /* the debugger has come, or there is news of it */
    void *owner;

    enum { TRANSPORT_NONE, TRANSPORT_LISTENING, TRANSPORT_OPEN, TRANSPORT_DRAINING } state;
    struct buffer in; /* for the owner to take */
    bool left;        /* the debugger has gone for good */
    bool given_up;    /* it has been away for too long. If it comes back, it still gets what is queued */
    bool lasts;
    struct lasting stream;
    struct channel channel; /* is closed while a lasting stream has no connection */
    struct watch patience;
    struct loan *loan;
    int listener;
    struct watch listening;
    struct address expected;
    unsigned turned_away;
};

/* Opens a port for a caller from that host. Returns 0 or a negative errno. */
int transport_listen(struct transport *transport, const struct address *at, const struct address *expected);
/* Takes an upgraded connection in place of any other, and what had come on it already. With a `note`, the stream is a
 * lasting one. On failure the loan is not taken. */
bool transport_adopt(struct transport *transport, int fd, struct loan *loan, const json_t *note, const char *early,
                     size_t early_size);
void transport_add(struct transport *transport, const char *data, size_t length);
/* Sends what it can, and says whether more is to be read. */
void transport_flush(struct transport *transport, bool reads);
/* Whether so much is queued that no more should be added. */
bool transport_is_behind(const struct transport *transport);
/* Sends what is queued and then the end of the stream. The debugger closes first, so that no reset can cut that off. */
void transport_drain(struct transport *transport);
void transport_close(struct transport *transport);
