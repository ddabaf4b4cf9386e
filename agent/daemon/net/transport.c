#include "transport.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "daemon/caps.h"
#include "peer.h"

static void set_state(struct transport *transport, int state) {
    watch_cancel(&transport->listening);
    if (transport->state == TRANSPORT_LISTENING)
        closep(&transport->listener);
    transport->state = state;
}

static void drop_connection(struct transport *transport) {
    struct loan *loan = TAKE(transport->loan);
    watch_cancel(&transport->patience);
    channel_close(&transport->channel);
    if (loan)
        loan->give_back(loan);
}

void transport_close(struct transport *transport) {
    set_state(transport, TRANSPORT_NONE);
    drop_connection(transport);
    buffer_free(&transport->in);
    lasting_free(&transport->stream);
}

/* A program that is being ended is not held up for a host that is away. */
void transport_add(struct transport *transport, const char *data, size_t length) {
    if (transport->stream.kept.length > MAX_OUTPUT_UNREAD)
        transport_close(transport);
    if (transport->state == TRANSPORT_OPEN)
        buffer_add(transport->lasts ? &transport->stream.kept : &transport->channel.out, data, length);
}

void transport_flush(struct transport *transport, bool reads) {
    struct channel *channel = &transport->channel;
    channel->paused = !reads;
    do {
        if (channel->open && transport->lasts)
            lasting_write(&transport->stream, &channel->out);
        channel_flush(channel);
    } while (channel->open && !channel->out.length && lasting_unsent(&transport->stream));
}

bool transport_is_behind(const struct transport *transport) {
    return transport->channel.out.length + lasting_unsent(&transport->stream) >= BACKLOG ||
           transport->stream.kept.length >= LASTING_WINDOW;
}

void transport_drain(struct transport *transport) {
    bool has_debugger = transport->state >= TRANSPORT_OPEN && !transport->left;
    set_state(transport, TRANSPORT_DRAINING);
    buffer_clear(&transport->in);
    transport->stream.ends = true;
    transport_flush(transport, true);
    if (!has_debugger)
        transport_close(transport);
    else if (!transport->lasts && !transport->channel.out.length)
        shutdown(transport->channel.fd, SHUT_WR);
}

static void tell_owner(struct transport *transport) {
    if (transport->state == TRANSPORT_OPEN)
        transport->moved(transport->owner);
    else
        transport_drain(transport);
}

static void on_patience_over(void *owner) {
    struct transport *transport = owner;
    transport->given_up = true;
    tell_owner(transport);
}

/* A connection that was closed in good order is most likely that of a command which was killed, though a proxy may have
 * done it. */
static void await_host(struct transport *transport) {
    enum { CLOSED_MS = 5000 };
    const struct peer *peer = transport->loan ? transport->loan->peer : NULL;
    int64_t left = (int64_t)transport->link_timeout * 1000 - (peer ? peer->silent_ms : 0);
    bool was_closed = peer && !peer->broken;
    drop_connection(transport);
    watch_time(&transport->patience, was_closed && left > CLOSED_MS ? CLOSED_MS : left, on_patience_over, transport);
}

static void on_channel(void *owner) {
    struct transport *transport = owner;
    struct buffer *in = &transport->channel.in;
    /* A caller on the port must speak gdb's protocol first. So a probe does not use the session up, and a web page on
     * the right host cannot smuggle packets in behind an HTTP header. */
    bool speaks = in->length && (in->data[0] == '+' || in->data[0] == '$' || in->data[0] == '\003');
    if (transport->state == TRANSPORT_LISTENING && !speaks) {
        if (in->length || transport->channel.ended)
            channel_close(&transport->channel);
        return;
    }
    if (transport->state == TRANSPORT_LISTENING)
        set_state(transport, TRANSPORT_OPEN);
    if (transport->lasts) {
        transport->left |= !lasting_read(&transport->stream, in, &transport->in) || transport->stream.other_ended;
    } else {
        buffer_add(&transport->in, in->data, in->length);
        buffer_clear(in);
        transport->left = transport->channel.ended;
    }
    if (transport->channel.ended && !transport->left)
        await_host(transport);
    tell_owner(transport);
}

static void on_caller(void *owner) {
    struct transport *transport = owner;
    AUTO_CLOSE int fd = accept4(transport->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    struct address caller = address_of(fd, true);
    if (!address_same_host(&caller, &transport->expected)) {
        if (transport->turned_away++ < MAX_FAILURES_PER_MINUTE)
            log_warning("refused: code=forbidden from=%s: the port of session %s is for %s alone",
                        address_text(&caller, false).text, transport->name,
                        address_text(&transport->expected, false).text);
        return;
    }
    tune_tcp(fd, transport->link_timeout);
    channel_close(&transport->channel);
    channel_open(&transport->channel, take_fd(&fd), on_channel, transport);
}

int transport_listen(struct transport *transport, const struct address *at, const struct address *expected) {
    transport->listener = address_listen(at);
    transport->expected = *expected;
    transport->state = TRANSPORT_LISTENING;
    return watch_fd(&transport->listening, transport->listener, EPOLLIN, on_caller, transport);
}

bool transport_adopt(struct transport *transport, int fd, struct loan *loan, const json_t *note, const char *early,
                     size_t early_size) {
    /* The library closes its own descriptor. */
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (copy < 0)
        return false;
    drop_connection(transport);
    set_state(transport, transport->state == TRANSPORT_DRAINING ? TRANSPORT_DRAINING : TRANSPORT_OPEN);
    transport->left = !channel_open(&transport->channel, copy, on_channel, transport);
    transport->loan = loan;
    transport->lasts = note;
    if (note) {
        frame_add_json(&transport->channel.out, LASTING_DOCUMENT, note);
        lasting_restart(&transport->stream, &transport->channel.out);
    }
    buffer_add(&transport->channel.in, early, early_size);
    on_channel(transport);
    return true;
}
