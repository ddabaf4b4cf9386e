#include "base/text.h"
#include "http.h"
#include "session.h"

static bool is_visible(const struct session *session, const struct request *request) {
    return session->state != SESSION_STARTING && streq(session->token.hash.hex, request->token.hash.hex);
}

static struct session *look_up(const struct request *request) {
    struct session *session = NULL;
    TAILQ_FOREACH(session, &request->agent->sessions, entry)
        if (is_visible(session, request) && streq(session->id, request->id))
            return session;
    return NULL;
}

static struct session *find(struct request *request) {
    struct session *session = look_up(request);
    if (!session)
        request_refuse(request, "not-found", NULL, "This token has no such session");
    return session;
}

void session_serve_list(struct request *request) {
    json_t *list = json_array();
    struct session *session = NULL;
    TAILQ_FOREACH(session, &request->agent->sessions, entry)
        if (is_visible(session, request))
            json_array_append_new(list, session_json(session));
    request_reply_json(request, 200, json_pack("{so}", "sessions", list));
}

void session_serve_one(struct request *request) {
    struct session *session = find(request);
    if (session)
        request_reply_json(request, 200, session_json(session));
}

void session_wake_request(struct request *request, void *object) {
    const struct session *session = object;
    if (request->stream == STREAM_OPEN) {
        request_resume(request);
    } else if (session->state == SESSION_ENDED) {
        request->waits_for = NULL;
        request_reply_text(request, 204, NULL, "", 0);
    }
}

void session_serve_delete(struct request *request) {
    struct session *session = find(request);
    if (!session)
        return;
    /* The answer waits until nothing of the session is left. */
    request->waits_for = session;
    session_end(session, "deleted");
    session_wake_request(request, session);
}

static ssize_t read_output(void *owner, uint64_t position, char *out, size_t room) {
    struct request *request = owner;
    const struct session *session = request->waits_for;
    (void)position;
    if (!session)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (request->position < session->output_start) {
        int length = snprintf(out, room, "\n[%ju bytes of output were dropped]\n",
                              (uintmax_t)(session->output_start - request->position));
        request->position = session->output_start;
        return (ssize_t)min_size((size_t)length, room);
    }
    size_t offset = request->position - session->output_start;
    size_t count = min_size(room, session->output.length - offset);
    if (!count && session->state == SESSION_ENDED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (count)
        memcpy(out, session->output.data + offset, count);
    else
        request_suspend(request);
    request->position += count;
    return (ssize_t)count;
}

void session_serve_output(struct request *request) {
    request->waits_for = find(request);
    if (!request->waits_for)
        return;
    request->stream = STREAM_OPEN;
    request_reply(request, 200, "text/plain; charset=utf-8",
                  MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16384, read_output, request, NULL));
}

static void on_upgraded(void *owner, struct MHD_Connection *connection, void *context, const char *early,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *handle) {
    struct request *request = owner;
    /* The session may have changed while the reply was on its way. */
    struct session *session = look_up(request);
    (void)connection, (void)context;
    if (!session || session->state != SESSION_WAITING || session->ending ||
        !debugger_adopt(&session->debugger, fd, handle, early, early_size)) {
        MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
        http_wake(request->agent->http);
    }
}

void session_serve_gdb(struct request *request) {
    struct session *session = find(request);
    const char *upgrade = request_header(request, "Upgrade");
    if (!session)
        return;
    if (session->state == SESSION_ENDED || session->ending) {
        request_refuse(request, "ended", NULL, "The session has ended");
    } else if (session->state == SESSION_CONNECTED) {
        request_refuse(request, "already-connected", NULL, "The session has a debugger already");
    } else if (!upgrade || strcasecmp(upgrade, "gdb-remote") != 0) {
        request_refuse(request, "bad-request", NULL,
                       "This takes the headers 'Connection: Upgrade' and 'Upgrade: gdb-remote'");
    } else {
        request_reply(request, 101, NULL, MHD_create_response_for_upgrade(on_upgraded, request));
        MHD_add_response_header(request->response, "Upgrade", "gdb-remote");
    }
}
