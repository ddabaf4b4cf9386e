#include "http.h"

#include "daemon/caps.h"

static void run(void *owner) {
    struct http *http = owner;
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    MHD_run(http->daemon);
    if (MHD_get_timeout(http->daemon, &milliseconds) != MHD_YES)
        watch_cancel(&http->timeout);
    else if (milliseconds == 0)
        http_wake(http);
    else
        watch_time(&http->timeout, (int64_t)milliseconds, run, http);
}

void http_wake(struct http *http) {
    watch_soon(&http->soon, run, http);
}

/* The library tells of an added connection at once, or from release 1.0 at its next run. */
static struct peer *take_offer(struct peers *peers, int fd) {
    struct peer *peer = NULL;
    TAILQ_FOREACH(peer, &peers->all, entry)
        if (peer->offered_fd == fd) {
            peer->offered_fd = -1;
            return peer;
        }
    return NULL;
}

static void on_connection(void *owner, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code) {
    struct http *http = owner;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        bool behind_tls = address_of(fd, false).any.sa_family == AF_UNIX;
        /* Null when the TLS client has left already. */
        struct peer *peer = behind_tls ? take_offer(http->peers, fd) : peer_new(http->peers, fd, false);
        if (peer)
            peer->http_fd = fd;
        *context = peer;
        return;
    }
    struct peer *peer = TAKE(*context);
    if (!peer)
        return;
    /* After an upgrade, 0.9.59 does not say that the request is over. */
    http->finish(peer->request);
    peer->http_fd = -1;
    peer_idle(peer);
    peer_release(peer);
    /* At its connection limit the library stops accepting, and only another run starts it again. */
    http_wake(http);
}

struct peer *http_peer(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_completed(void *owner, struct MHD_Connection *connection, void **context,
                         UNUSED enum MHD_RequestTerminationCode code) {
    const struct http *http = owner;
    struct peer *peer = http_peer(connection);
    *context = NULL;
    if (peer && peer->request) {
        http->finish(peer->request);
        peer_idle(peer);
    }
}

bool http_adopt(struct peer *peer, struct http *http, int fd) {
    /* An earlier offer of this number is one that the library dropped. */
    take_offer(http->peers, fd);
    peer->offered_fd = fd;
    bool added = MHD_add_connection(http->daemon, fd, &peer->address.any, address_size(&peer->address)) == MHD_YES;
    peer_idle(peer);
    http_wake(http);
    return added;
}

bool http_start(struct http *http, int listener) {
    /* The library's own limit is only a backstop: peer.c makes room long before. */
    http->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE, 0, NULL, NULL, http->serve,
                         http->owner, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                         2U * MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)STALLED_SECONDS, MHD_OPTION_NOTIFY_CONNECTION,
                         on_connection, http, MHD_OPTION_NOTIFY_COMPLETED, on_completed, http, MHD_OPTION_END);
    http_wake(http);
    return http->daemon && watch_fd(&http->ready, MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                                    EPOLLIN, run, http) >= 0;
}

void http_stop(struct http *http) {
    watch_cancel(&http->ready);
    if (http->daemon) {
        /* The library aborts if it is stopped with a suspended connection, and would shut down systemd's socket. */
        AUTO_CLOSE int listener = MHD_quiesce_daemon(http->daemon);
        struct peer *peer = NULL;
        TAILQ_FOREACH(peer, &http->peers->all, entry)
            if (peer->request)
                http->abandon(peer->request);
        MHD_run(http->daemon);
        MHD_stop_daemon(http->daemon);
    }
    watch_cancel(&http->soon);
    watch_cancel(&http->timeout);
}
