/* A request that becomes a session's stream. */
#include <strings.h>

#include "base/io.h"
#include "base/text.h"
#include "handlers.h"
#include "wire/stdio.h"

struct upgrade {
    struct loan loan;
    struct MHD_UpgradeResponseHandle *handle;
    struct http *http;
};

static void close_upgrade(struct loan *loan) {
    AUTO_FREE struct upgrade *upgrade = (struct upgrade *)loan;
    MHD_upgrade_action(upgrade->handle, MHD_UPGRADE_ACTION_CLOSE);
    http_wake(upgrade->http);
}

/* A lasting stream takes a new connection at any time, also to deliver the rest after the session's end. */
bool stream_can_open(const struct request *request, const struct session *session) {
    const struct transport *transport = &session->transport;
    return request_query(request, "lasting") && transport->lasts ? transport->state != TRANSPORT_NONE
                                                                 : session->state == SESSION_WAITING;
}

static void on_upgraded(void *owner, UNUSED struct MHD_Connection *connection, UNUSED void *context, const char *early,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *handle) {
    struct request *request = owner;
    struct upgrade *upgrade = xzalloc(sizeof *upgrade);
    *upgrade = (struct upgrade){{close_upgrade, request->peer}, handle, &request->api->http};
    /* The session may have changed while the reply was on its way. */
    struct session *session = sessions_find(&request->api->sessions, &request->credentials.token, request->id);
    if (!session || !stream_can_open(request, session) ||
        !transport_adopt(&session->transport, fd, &upgrade->loan,
                         request_query(request, "lasting") ? session->document : NULL, early, early_size))
        close_upgrade(&upgrade->loan);
}

static const char *protocol_of(enum debugger debugger) {
    return debugger == DEBUGGER_SERVER ? "gdb-remote" : STDIO_PROTOCOL;
}

bool stream_is_asked_for(struct request *request, enum debugger debugger) {
    const char *upgrade = request_header(request, "Upgrade");
    return upgrade && strcasecmp(upgrade, protocol_of(debugger)) == 0;
}

void stream_open(struct request *request, const struct session *session) {
    replace(&request->id, xstrdup(json_get_text(session->document, "id")));
    tune_tcp(request->peer->fd, session->transport.link_timeout);
    request_reply(request, 101, NULL, MHD_create_response_for_upgrade(on_upgraded, request));
    MHD_add_response_header(request->response, "Upgrade", protocol_of(session->debugger));
}

void sessions_serve_stream(struct request *request) {
    bool of_gdb = has_suffix(request->path, "/gdb");
    struct session *session = sessions_require(request);
    if (!session)
        return;
    if (!stream_can_open(request, session) && session->state >= SESSION_ENDING)
        request_refuse(request, "ended", "The session has ended");
    else if (!stream_can_open(request, session) || session->detached)
        request_refuse(request, "already-connected", "The session has a debugger already");
    else if (of_gdb != (session->debugger == DEBUGGER_SERVER))
        request_refuse(request, "bad-request", "This session's stream is at /%s", of_gdb ? "stdio" : "gdb");
    else if (!stream_is_asked_for(request, session->debugger))
        request_refuse(request, "bad-request", "This takes the headers 'Connection: Upgrade' and 'Upgrade: %s'",
                       protocol_of(session->debugger));
    else
        stream_open(request, session);
}
