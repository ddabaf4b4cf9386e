#include "transport.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "daemon/caps.h"

static void set_state(struct transport *transport, int state) {
    watch_cancel(&transport->listening);
    if (transport->state == TRANSPORT_LISTENING)
        closep(&transport->listener);
    transport->state = state;
}

void transport_close(struct transport *transport) {
    struct loan *loan = TAKE(transport->loan);
    set_state(transport, TRANSPORT_NONE);
    channel_close(&transport->channel);
    if (loan)
        loan->give_back(loan);
}

void transport_drain(struct transport *transport) {
    set_state(transport, TRANSPORT_DRAINING);
    buffer_clear(&transport->channel.in);
    transport->channel.paused = false;
    channel_flush(&transport->channel);
    if (!transport->channel.open || transport->channel.ended)
        transport_close(transport);
    else if (!transport->channel.out.length)
        shutdown(transport->channel.fd, SHUT_WR);
}

static void on_channel(void *owner) {
    struct transport *transport = owner;
    const struct buffer *in = &transport->channel.in;
    /* A caller on the port must speak gdb's protocol first. So a probe does not use the session up, and a web page on
     * the right host cannot smuggle packets in behind an HTTP header. */
    bool speaks = in->length && (in->data[0] == '+' || in->data[0] == '$' || in->data[0] == '\003');
    if (transport->state == TRANSPORT_LISTENING && speaks)
        set_state(transport, TRANSPORT_OPEN);
    if (transport->state == TRANSPORT_OPEN)
        transport->moved(transport->owner);
    else if (transport->state == TRANSPORT_DRAINING)
        transport_drain(transport);
    else if (in->length || transport->channel.ended)
        channel_close(&transport->channel);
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

bool transport_adopt(struct transport *transport, int fd, struct loan *loan, const char *early, size_t early_size) {
    transport_close(transport);
    /* The library closes its own descriptor. */
    if (!channel_open(&transport->channel, fcntl(fd, F_DUPFD_CLOEXEC, 3), on_channel, transport))
        return false;
    transport->loan = loan;
    transport->state = TRANSPORT_OPEN;
    buffer_add(&transport->channel.in, early, early_size);
    transport->moved(transport->owner);
    return true;
}
