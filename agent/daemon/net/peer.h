/* Clients' connections, and the limits on them. A connection is a stranger until it shows a token. At a limit a
 * stranger makes way for the newcomer, so that idle strangers cannot lock anybody out. */
#pragma once

#include <sys/queue.h>

#include "address.h"
#include "base/config.h"
#include "loop/watch.h"

struct origin {
    LIST_ENTRY(origin) entry;
    struct address address;
    unsigned connections, strangers;
    unsigned failures; /* within the minute that began at failures_since */
    int64_t failures_since;
};

struct peers {
    const struct config *config;
    TAILQ_HEAD(, peer) all; /* the oldest first */
    LIST_HEAD(, origin) origins;
    /* The next TLS connection from that address is announced, once, before its handshake. */
    struct address awaited;
    void (*announce)(void *owner);
    void *owner;
};

struct peer {
    TAILQ_ENTRY(peer) entry;
    struct peers *peers;
    struct origin *origin; /* null once it was told to leave */
    struct address address, local;
    int fd;         /* the TCP socket; not ours to close */
    int http_fd;    /* what libmicrohttpd reads: the same, or our end of the TLS front; -1 with none */
    int offered_fd; /* that end, until the library says that it has it; else -1 */
    bool over_tls, trusted;
    /* Once its TLS connection is gone: whether that was not closed in good order, and for how long it had been silent.
     */
    bool broken;
    unsigned silent_ms;
    struct tls_front *front;
    struct request *request;
    struct watch deadline;
};

/* It may be told to leave at once, when only holders of tokens fill the limit. */
struct peer *peer_new(struct peers *peers, int fd, bool over_tls);
/* Frees the peer once both its front and its HTTP side are gone. */
void peer_release(struct peer *peer);
/* It has shown a token: no deadline applies until peer_idle(). */
void peer_trust(struct peer *peer);
void peer_idle(struct peer *peer);
/* Counts a refusal. Returns how many its address has had within the minute. */
unsigned peer_failed(struct peer *peer);
/* Once every peer is released. */
void peers_free(struct peers *peers);
