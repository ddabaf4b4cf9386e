#include "tls.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "auth/key.h"
#include "base/io.h"
#include "base/log.h"
#include "loop/channel.h"

enum { RECORD = 16384, RETRY_MS = 1000 };

struct tls_server {
    const char *state;
    struct http *http;
    int listener;
    struct watch watch, pause;
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priority;
    int64_t next_try;
};

struct tls_front {
    struct http *http;
    struct peer *peer;
    int fd;
    struct watch watch;
    gnutls_session_t session;
    struct channel plain; /* open once the handshake is done */
    bool mid_record;      /* GnuTLS holds part of a record that the socket would not take */
    bool said_all;        /* and waits for the client to close */
};

DEFINE_CLEANUP(gnutls_x509_crt_t, gnutls_x509_crt_deinit)

/* Clients pin the key, so the certificate only carries it. It is valid at any time, for boards with no clock. */
static bool certify(gnutls_certificate_credentials_t credentials, gnutls_x509_privkey_t key) {
    static const char name[] = "jetson-debug";
    CLEANUP(gnutls_x509_crt_deinitp) gnutls_x509_crt_t certificate = NULL;
    return gnutls_x509_crt_init(&certificate) >= 0 && gnutls_x509_crt_set_version(certificate, 3) >= 0 &&
           gnutls_x509_crt_set_serial(certificate, "\001", 1) >= 0 &&
           gnutls_x509_crt_set_activation_time(certificate, 0) >= 0 &&
           gnutls_x509_crt_set_expiration_time(certificate, (time_t)-1) >= 0 &&
           gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name, strlen(name)) >= 0 &&
           gnutls_x509_crt_set_key(certificate, key) >= 0 &&
           gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0) >= 0 &&
           gnutls_certificate_set_x509_key(credentials, &certificate, 1, key) >= 0;
}

/* A full disk at the first start must not stop /status, so this is tried again when a client comes. */
static bool have_credentials(struct tls_server *server) {
    if (server->credentials || now_ms() < server->next_try)
        return server->credentials;
    AUTO_KEY gnutls_x509_privkey_t key = NULL;
    int r = key_obtain(server->state, &key);
    if (r == 0 && gnutls_certificate_allocate_credentials(&server->credentials) >= 0 &&
        !certify(server->credentials, key))
        gnutls_certificate_free_credentials(TAKE(server->credentials));
    if (!server->credentials)
        log_error("HTTPS is off, because there is no key in %s: %s", server->state, strerror(r < 0 ? -r : EIO));
    server->next_try = now_ms() + RETRY_MS;
    return server->credentials;
}

/* Closes the connection, and releases its peer. */
static void tls_front_free(struct tls_front *front) {
    struct peer *peer = front->peer;
    struct tcp_info link = {0};
    getsockopt(front->fd, IPPROTO_TCP, TCP_INFO, &link, &(socklen_t){sizeof link});
    peer->broken = link.tcpi_state == TCP_CLOSE;
    peer->silent_ms =
        link.tcpi_last_ack_recv < link.tcpi_last_data_recv ? link.tcpi_last_ack_recv : link.tcpi_last_data_recv;
    channel_close(&front->plain);
    watch_cancel(&front->watch);
    if (front->session)
        gnutls_deinit(front->session);
    closep(&front->fd);
    free(front);
    peer->front = NULL;
    peer_release(peer);
}

static bool must_wait(ssize_t result) {
    return result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED;
}

static bool decrypt(struct tls_front *front) {
    ssize_t count = GNUTLS_E_AGAIN;
    char record[RECORD];
    while (front->plain.out.length < BACKLOG && (count = gnutls_record_recv(front->session, record, sizeof record)) > 0)
        buffer_add(&front->plain.out, record, (size_t)count);
    return count > 0 || must_wait(count);
}

static bool encrypt(struct tls_front *front) {
    struct buffer *pending = &front->plain.in;
    while (pending->length) {
        ssize_t count = front->mid_record
                            ? gnutls_record_send(front->session, NULL, 0)
                            : gnutls_record_send(front->session, pending->data, min_size(pending->length, RECORD));
        front->mid_record = must_wait(count);
        if (count <= 0)
            return front->mid_record;
        buffer_drop(pending, (size_t)count);
    }
    return true;
}

/* Closing a socket that has unread input resets the connection, and the kernel then drops what it has yet to send. So
 * we only end our side, and the client closes first. */
static bool say_goodbye(struct tls_front *front) {
    int r = gnutls_bye(front->session, GNUTLS_SHUT_WR);
    front->said_all = r == 0 && shutdown(front->fd, SHUT_WR) == 0;
    watch_events(&front->watch, front->said_all ? EPOLLIN : EPOLLOUT);
    return front->said_all || must_wait(r);
}

static bool discard_input(const struct tls_front *front) {
    AUTO_BUFFER struct buffer unwanted = {0};
    ssize_t count = buffer_read(&unwanted, front->fd);
    return count > 0 || count == -EAGAIN;
}

static void pump(struct tls_front *front, bool alive) {
    alive = alive && encrypt(front);
    front->plain.paused = front->plain.in.length >= BACKLOG;
    channel_flush(&front->plain);
    if (front->plain.ended)
        buffer_clear(&front->plain.out);
    if (alive && front->plain.ended && !front->plain.in.length)
        alive = say_goodbye(front);
    else
        watch_events(&front->watch,
                     (front->plain.out.length < BACKLOG ? EPOLLIN : 0) | (front->plain.in.length ? EPOLLOUT : 0));
    if (!alive)
        tls_front_free(front);
}

static void on_plain(void *owner) {
    pump(owner, true);
}

static bool shake_hands(struct tls_front *front) {
    int r = gnutls_handshake(front->session);
    if (must_wait(r)) {
        watch_events(&front->watch, gnutls_record_get_direction(front->session) ? EPOLLOUT : EPOLLIN);
        return true;
    }
    int ends[2];
    if (r < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return false;
    bool opened = channel_open(&front->plain, ends[0], on_plain, front);
    return http_adopt(front->peer, front->http, ends[1]) && opened;
}

static void on_socket(void *owner) {
    struct tls_front *front = owner;
    bool broken = front->watch.seen & (EPOLLERR | EPOLLHUP);
    if (front->said_all ? !discard_input(front) : !front->plain.open && (broken || !shake_hands(front)))
        tls_front_free(front);
    else if (front->plain.open && !front->said_all)
        pump(front, decrypt(front) && !broken);
}

static void on_pause_over(void *owner) {
    watch_events(&((struct tls_server *)owner)->watch, EPOLLIN);
}

static void on_listener(void *owner) {
    struct tls_server *server = owner;
    AUTO_CLOSE int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
        watch_events(&server->watch, 0);
        watch_time(&server->pause, RETRY_MS, on_pause_over, server);
    }
    if (fd < 0 || !have_credentials(server))
        return;
    struct tls_front *front = xzalloc(sizeof *front);
    *front = (struct tls_front){.http = server->http, .fd = take_fd(&fd)};
    front->peer = peer_new(server->http->peers, front->fd, true);
    front->peer->front = front;
    if (gnutls_init(&front->session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0 ||
        gnutls_priority_set(front->session, server->priority) < 0 ||
        gnutls_credentials_set(front->session, GNUTLS_CRD_CERTIFICATE, server->credentials) < 0 ||
        watch_fd(&front->watch, front->fd, EPOLLIN, on_socket, front) < 0)
        tls_front_free(front);
    else
        gnutls_transport_set_int(front->session, front->fd);
}

struct tls_server *tls_server_new(const char *state, struct http *http, int listener) {
    struct tls_server *server = xzalloc(sizeof *server);
    *server = (struct tls_server){.state = state, .http = http, .listener = listener};
    if (gnutls_priority_init(&server->priority, "NORMAL:-VERS-SSL3.0:-VERS-TLS1.0:-VERS-TLS1.1", NULL) < 0 ||
        watch_fd(&server->watch, listener, EPOLLIN, on_listener, server) < 0) {
        tls_server_free(server);
        return NULL;
    }
    have_credentials(server);
    return server;
}

void tls_server_stop_accepting(struct tls_server *server) {
    watch_cancel(&server->watch);
}

void tls_server_free(struct tls_server *server) {
    if (!server)
        return;
    for (struct peer *peer = TAILQ_FIRST(&server->http->peers->all), *next = NULL; peer; peer = next) {
        next = TAILQ_NEXT(peer, entry);
        if (peer->front)
            tls_front_free(peer->front);
    }
    watch_cancel(&server->watch);
    watch_cancel(&server->pause);
    closep(&server->listener);
    if (server->credentials)
        gnutls_certificate_free_credentials(server->credentials);
    if (server->priority)
        gnutls_priority_deinit(server->priority);
    free(server);
}
