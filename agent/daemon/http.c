#include "http.h"

#include "caps.h"
#include "peer.h"
#include "request.h"
#include "routes.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

struct http {
    struct agent *agent;
    struct MHD_Daemon *daemon;
    struct watch ready, soon, timeout;
};

static void run(void *owner) {
    struct http *http = owner;
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    MHD_run(http->daemon);
    if (MHD_get_timeout(http->daemon, &milliseconds) != MHD_YES)
        watch_cancel(&http->timeout);
    else if (milliseconds == 0)
        http_wake(http);
    else
        watch_time(&http->timeout, http->agent->event, (int64_t)milliseconds, run, http);
}

void http_wake(struct http *http) {
    if (http)
        watch_soon(&http->soon, http->agent->event, run, http);
}

/* The library tells of an added connection at once, or from release 1.0 at its next run. */
static struct peer *take_offer(struct agent *agent, int fd) {
    struct peer *peer = NULL;
    TAILQ_FOREACH(peer, &agent->peers, entry)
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
        struct peer *peer = behind_tls ? take_offer(http->agent, fd) : peer_new(http->agent, fd, false);
        if (peer)
            peer->http_fd = fd;
        *context = peer;
        return;
    }
    struct peer *peer = TAKE(*context);
    if (!peer)
        return;
    /* After an upgrade, 0.9.59 does not say that the request is over. */
    request_free(peer->request);
    peer->http_fd = -1;
    peer_idle(peer);
    peer_release(peer);
    /* At its connection limit the library stops accepting, and only another run starts it again. */
    http_wake(http);
}

static struct peer *peer_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_completed(void *owner, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode code) {
    struct peer *peer = peer_of(connection);
    (void)owner, (void)code;
    *context = NULL;
    if (peer && peer->request) {
        request_free(peer->request);
        peer_idle(peer);
    }
}

static mhd_result on_request(void *owner, struct MHD_Connection *connection, const char *path, const char *method,
                             const char *version, const char *body, size_t *body_size, void **context) {
    struct request *request = *context;
    (void)owner, (void)version;
    if (!request && !peer_of(connection))
        return MHD_NO;
    if (!request) {
        request = *context = request_new(peer_of(connection), connection, method, path);
        routes_begin(request);
        /* A reply at this first call closes the connection, so it is only for a body that we will not wait for. */
        return request->response && request_body_unwelcome(request) && !request_queue(request) ? MHD_NO : MHD_YES;
    }
    if (request->abandoned)
        return MHD_NO;
    if (*body_size) {
        bool go_on = routes_take_body(request, body, *body_size);
        *body_size = 0;
        return go_on ? MHD_YES : MHD_NO;
    }
    if (!request->response && !request->handled) {
        request->handled = true;
        routes_handle(request);
    }
    if (request->response)
        return request_queue(request) ? MHD_YES : MHD_NO;
    request_suspend(request);
    return MHD_YES;
}

bool http_adopt(struct peer *peer, int fd) {
    struct http *http = peer->agent->http;
    /* An earlier offer of this number is one that the library dropped. */
    take_offer(peer->agent, fd);
    peer->offered_fd = fd;
    bool added = MHD_add_connection(http->daemon, fd, &peer->address.any, address_size(&peer->address)) == MHD_YES;
    peer_idle(peer);
    http_wake(http);
    return added;
}

struct http *http_new(struct agent *agent, int listener) {
    struct http *http = xzalloc(sizeof *http);
    http->agent = agent;
    /* The library's own limit is only a backstop: peer.c makes room long before. */
    http->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE, 0, NULL, NULL, on_request, http,
                         MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, 2U * MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
                         (unsigned)STALLED_SECONDS, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
                         MHD_OPTION_NOTIFY_COMPLETED, on_completed, http, MHD_OPTION_END);
    if (!http->daemon ||
        watch_fd(&http->ready, agent->event, MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                 EPOLLIN, run, http) < 0) {
        http_free(http);
        return NULL;
    }
    http_wake(http);
    return http;
}

void http_free(struct http *http) {
    if (!http)
        return;
    watch_cancel(&http->ready);
    if (http->daemon) {
        /* The library aborts if it is stopped with a suspended connection, and would shut down systemd's socket. */
        AUTO_CLOSE int listener = MHD_quiesce_daemon(http->daemon);
        struct peer *peer = NULL;
        TAILQ_FOREACH(peer, &http->agent->peers, entry)
            if (peer->request)
                request_abandon(peer->request);
        MHD_run(http->daemon);
        MHD_stop_daemon(http->daemon);
    }
    watch_cancel(&http->soon);
    watch_cancel(&http->timeout);
    free(http);
}
