#include "debugger.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "caps.h"
#include "http.h"
#include "session.h"

void debugger_init(struct debugger *debugger, struct session *session) {
    *debugger = (struct debugger){.session = session, .listener = -1};
}

static void stop_listening(struct debugger *debugger) {
    watch_cancel(&debugger->listening);
    closep(&debugger->listener);
}

void debugger_close(struct debugger *debugger) {
    stop_listening(debugger);
    channel_close(&debugger->channel);
    if (debugger->upgrade) {
        MHD_upgrade_action(TAKE(debugger->upgrade), MHD_UPGRADE_ACTION_CLOSE);
        http_wake(debugger->session->agent->http);
    }
}

void debugger_close_when_sent(struct debugger *debugger) {
    stop_listening(debugger);
    buffer_clear(&debugger->channel.in);
    channel_flush(&debugger->channel);
    if (!debugger->channel.out.length || debugger->channel.ended)
        debugger_close(debugger);
}

void debugger_add(struct debugger *debugger, const char *data, size_t length) {
    if (debugger->channel.open && debugger->session->state == SESSION_CONNECTED)
        buffer_add(&debugger->channel.out, data, length);
}

void debugger_balance(struct debugger *debugger) {
    struct channel *worker = &debugger->session->link->channel;
    debugger->channel.paused = worker->out.length >= BACKLOG;
    channel_flush(&debugger->channel);
    worker->paused = debugger->channel.out.length >= BACKLOG;
    channel_flush(worker);
}

static void on_debugger(void *owner) {
    struct debugger *debugger = owner;
    struct session *session = debugger->session;
    struct buffer *in = &debugger->channel.in;
    if (session->state == SESSION_ENDED) {
        debugger_close_when_sent(debugger);
        return;
    }
    if (session->state == SESSION_WAITING) {
        /* A caller on the port must speak gdb's protocol first. So a probe does not use the session up, and a web page
         * on the right host cannot smuggle packets in behind an HTTP header. */
        if (!in->length || (in->data[0] != '+' && in->data[0] != '$' && in->data[0] != '\003')) {
            if (in->length || debugger->channel.ended)
                channel_close(&debugger->channel);
            return;
        }
        stop_listening(debugger);
        session_connected(session);
    }
    if (in->length)
        link_send(session->link, FRAME_DATA, in->data, in->length);
    buffer_clear(in);
    if (debugger->channel.ended)
        session_end(session, "debugger-left");
    else
        debugger_balance(debugger);
}

static void on_caller(void *owner) {
    struct debugger *debugger = owner;
    const struct session *session = debugger->session;
    AUTO_CLOSE int fd = accept4(debugger->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    struct address caller = address_of(fd, true);
    if (!address_same_host(&caller, &session->from)) {
        if (debugger->turned_away++ < MAX_FAILURES_PER_MINUTE)
            log_warning("refused: code=forbidden from=%s: the port of session %s is for %s alone",
                        address_text(&caller, false).text, session->id, address_text(&session->from, false).text);
        return;
    }
    tune_tcp(fd, session->agent->config.link_timeout);
    channel_close(&debugger->channel);
    channel_open(&debugger->channel, session->agent->event, take_fd(&fd), on_debugger, debugger);
}

int debugger_listen(struct debugger *debugger) {
    const struct session *session = debugger->session;
    struct address address = session->local;
    address_set_port(&address, session->agent->config.listen_port);
    int fd = address_listen(&address);
    if (fd < 0)
        return fd;
    debugger->listener = fd;
    return watch_fd(&debugger->listening, session->agent->event, fd, EPOLLIN, on_caller, debugger);
}

bool debugger_adopt(struct debugger *debugger, int fd, struct MHD_UpgradeResponseHandle *upgrade, const char *early,
                    size_t early_size) {
    debugger_close(debugger);
    /* The library closes its own descriptor. */
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (copy < 0 || !channel_open(&debugger->channel, debugger->session->agent->event, copy, on_debugger, debugger))
        return false;
    debugger->upgrade = upgrade;
    session_connected(debugger->session);
    buffer_add(&debugger->channel.in, early, early_size);
    on_debugger(debugger);
    return true;
}
