#include "peer.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "daemon/caps.h"

enum { MINUTE_MS = 60 * 1000 };

/* Finds or makes an origin, and forgets those that there is no reason to remember. */
static struct origin *origin_for(struct peers *peers, const struct address *address) {
    struct origin *found = NULL;
    unsigned remembered = 0;
    int64_t now = now_ms();
    for (struct origin *origin = LIST_FIRST(&peers->origins), *next = NULL; origin; origin = next) {
        next = LIST_NEXT(origin, entry);
        if (address_same_host(&origin->address, address)) {
            found = origin;
        } else if (!origin->connections && (!origin->failures || now - origin->failures_since > MINUTE_MS ||
                                            ++remembered > MAX_REMEMBERED_ADDRESSES)) {
            LIST_REMOVE(origin, entry);
            free(origin);
        }
    }
    if (!found) {
        found = xzalloc(sizeof *found);
        found->address = *address;
        LIST_INSERT_HEAD(&peers->origins, found, entry);
    }
    return found;
}

static void stop_counting(struct peer *peer) {
    if (!peer->origin)
        return;
    peer->origin->connections--;
    peer->origin->strangers -= !peer->trusted;
    peer->origin = NULL;
}

/* Whoever reads the socket sees it end, and releases the peer. */
static void dismiss(void *owner) {
    struct peer *peer = owner;
    stop_counting(peer);
    shutdown(peer->fd, SHUT_RDWR);
}

static void turn_away(struct peer *peer) {
    static const char reply[] =
        "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/problem+json\r\nConnection: close\r\n\r\n"
        "{\"title\":\"Too Many Requests\",\"status\":429,\"code\":\"too-many\",\"detail\":\"Too many connections\"}\n";
    if (!peer->over_tls && !peer->request)
        send(peer->fd, reply, strlen(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
    dismiss(peer);
}

static void enforce_limits(struct peers *peers, struct origin *newest) {
    struct origin *crowded = newest;
    struct origin *origin = NULL;
    unsigned total = 0;
    LIST_FOREACH(origin, &peers->origins, entry) {
        total += origin->connections;
        if (origin->strangers >= crowded->strangers)
            crowded = origin;
    }
    if (newest->connections > MAX_CONNECTIONS_PER_ADDRESS)
        crowded = newest;
    else if (total <= MAX_CONNECTIONS)
        return;
    struct peer *peer = NULL;
    TAILQ_FOREACH(peer, &peers->all, entry)
        if (peer->origin == crowded && !peer->trusted) {
            turn_away(peer);
            return;
        }
}

struct peer *peer_new(struct peers *peers, int fd, bool over_tls) {
    struct peer *peer = xzalloc(sizeof *peer);
    *peer = (struct peer){.peers = peers,
                          .address = address_of(fd, true),
                          .local = address_of(fd, false),
                          .fd = fd,
                          .http_fd = over_tls ? -1 : fd,
                          .offered_fd = -1,
                          .over_tls = over_tls};
    peer->origin = origin_for(peers, &peer->address);
    peer->origin->connections++;
    peer->origin->strangers++;
    TAILQ_INSERT_TAIL(&peers->all, peer, entry);
    tune_tcp(fd, peers->config->link_timeout);
    watch_time(&peer->deadline, over_tls ? HANDSHAKE_MS : IDLE_MS, dismiss, peer);
    enforce_limits(peers, peer->origin);
    if (over_tls && peers->announce && address_same_host(&peer->address, &peers->awaited))
        TAKE(peers->announce)(peers->owner);
    return peer;
}

void peer_release(struct peer *peer) {
    if (peer->over_tls && !peer->front) {
        /* The socket is closed, and its number may be another's already. */
        peer->fd = -1;
        stop_counting(peer);
    }
    if (peer->front || peer->http_fd >= 0)
        return;
    stop_counting(peer);
    watch_cancel(&peer->deadline);
    TAILQ_REMOVE(&peer->peers->all, peer, entry);
    free(peer);
}

void peer_trust(struct peer *peer) {
    if (peer->origin && !peer->trusted)
        peer->origin->strangers--;
    peer->trusted = true;
    watch_cancel(&peer->deadline);
}

/* The end of a long answer may still be on its way over a slow link. The kernel gives up on one that is dead. */
static void on_idle(void *owner) {
    struct peer *peer = owner;
    int unsent = 0;
    if (peer->trusted && ioctl(peer->fd, SIOCOUTQ, &unsent) == 0 && unsent > 0)
        peer_idle(peer);
    else
        dismiss(peer);
}

void peer_idle(struct peer *peer) {
    watch_time(&peer->deadline, IDLE_MS, on_idle, peer);
}

unsigned peer_failed(struct peer *peer) {
    struct origin *origin = peer->origin ? peer->origin : origin_for(peer->peers, &peer->address);
    if (!origin->failures || now_ms() - origin->failures_since > MINUTE_MS) {
        origin->failures = 0;
        origin->failures_since = now_ms();
    }
    return ++origin->failures;
}

void peers_free(struct peers *peers) {
    for (struct origin *origin = LIST_FIRST(&peers->origins), *next = NULL; origin; origin = next) {
        next = LIST_NEXT(origin, entry);
        free(origin);
    }
}
