#include "handlers.h"

#include "base/io.h"
#include "base/text.h"
#include "daemon/caps.h"
#include "wire/stdio.h"

static void watch(struct request *request, struct session *session, void (*changed)(void *, struct session *)) {
    request->watcher.changed = changed;
    session_watch(session, &request->watcher);
}

static void answer_creation(struct request *request, struct session *session) {
    AUTO_FREE char *location = xformat("/sessions/%s", json_get_text(session->document, "id"));
    if (request_query(request, "lasting") && !session->starts_alone && !session->detached &&
        stream_is_asked_for(request, session->debugger) && stream_can_open(request, session)) {
        stream_open(request, session);
    } else {
        request_reply_json(request, 201, json_incref(session->document));
        MHD_add_response_header(request->response, "Location", location);
    }
}

static void on_created(void *owner, struct session *session) {
    struct request *request = owner;
    session_unwatch(&request->watcher);
    if (session->state == SESSION_WAITING)
        answer_creation(request, session);
    else if (session->job->problem.code)
        request_report(request, &session->job->problem);
}

void sessions_create(struct request *request) {
    struct api *api = request->api;
    AUTO_DESCRIPTION struct job_description asked = {0};
    if (!request_read_body(request, &asked))
        return;
    AUTO_FREE char *program = shell_quote(asked.program ? asked.program : "");
    replace(&request->subject, asked.resume ? xformat("resume=%s", asked.resume)
                               : asked.pid  ? xformat("pid=%d", asked.pid)
                                            : xformat("program=%.500s", program));
    if (asked.unit)
        replace(&request->subject, xformat("unit=%s %s", asked.unit, request->subject));
    if (asked.container)
        replace(&request->subject, xformat("container=%s %s", asked.container, request->subject));
    struct session_order order = {&request->credentials, request->peer->address, request->peer->local, &asked,
                                  request->subject};
    /* A host that has lost the answer asks again, and must not get a second run. */
    struct session *same = sessions_with_id(&api->sessions, asked.id);
    if (same && !streq(same->token.hash.hex, request->credentials.token.hash.hex))
        request_refuse(request, "bad-request", "Another session has that \"id\"");
    else if (same && same->state == SESSION_STARTING)
        watch(request, same, on_created);
    else if (same)
        answer_creation(request, same);
    else if (sessions_live(&api->sessions, &request->credentials.token) >=
             MAX_SESSIONS_PER_TOKEN + (asked.resume != NULL))
        request_refuse(request, "too-many", "This token has %d sessions already. End one with 'jetson-debug stop ID'",
                       MAX_SESSIONS_PER_TOKEN);
    else if (asked.kept || asked.gpu_taken)
        request_refuse(request, "bad-request", "\"kept\" and \"gpu_taken\" are for the agent to set");
    else
        watch(request, session_start(&api->sessions, &api->jobs, &order), on_created);
}

struct session *sessions_require(struct request *request) {
    struct session *session = sessions_find(&request->api->sessions, &request->credentials.token, request->id);
    if (!session)
        request_refuse(request, "not-found", "This token has no such session; 'jetson-debug sessions' lists them");
    return session;
}

void sessions_serve_list(struct request *request) {
    json_t *list =
        sessions_list(&request->api->sessions, &request->credentials.token, streq(request_query(request, "all"), "1"));
    request_reply_json(request, 200, json_pack("{so}", "sessions", list));
}

void sessions_serve_one(struct request *request) {
    struct session *session = sessions_require(request);
    if (session)
        request_reply_json(request, 200, json_incref(session->document));
}

void sessions_start(struct request *request) {
    struct session *session = sessions_require(request);
    if (session && session->detached && session->state == SESSION_WAITING) {
        session->starts_alone = true;
        session_connect(session);
    }
    if (session && session->detached && session->starts_alone)
        request_reply_json(request, 200, json_incref(session->document));
    else if (session)
        request_refuse(request, session->detached ? "ended" : "bad-request",
                       "This is not a detached session that waits");
}

/* The answer waits until nothing of the session is left. */
static void on_deleted(void *owner, struct session *session) {
    struct request *request = owner;
    if (session->state != SESSION_ENDED)
        return;
    session_unwatch(&request->watcher);
    if (session->stuck)
        request_refuse(request, "worker-failed",
                       "The session was told to end, but its worker has not cleared up. Its process may still be held; "
                       "see 'systemctl status \"jetson-debug-broker@*\"' on the board");
    else
        request_reply_text(request, 204, NULL, "", 0);
}

void sessions_delete(struct request *request) {
    struct session *session = sessions_require(request);
    if (!session)
        return;
    bool hangs_up = request_query(request, "hang_up");
    if (hangs_up)
        transport_close(&session->transport);
    session_end(session, hangs_up ? "debugger-left" : "deleted");
    watch(request, session, on_deleted);
    on_deleted(request, session);
}

static ssize_t read_output(void *owner, UNUSED uint64_t position, char *out, size_t room) {
    struct request *request = owner;
    struct session *session = request->watcher.session;
    if (!session)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (request->watcher.position < session->output_start) {
        int length = snprintf(out, room, "\n[%ju bytes of output were dropped]\n",
                              (uintmax_t)(session->output_start - request->watcher.position));
        request->watcher.position = session->output_start;
        return (ssize_t)min_size((size_t)length, room);
    }
    size_t offset = request->watcher.position - session->output_start;
    size_t count = min_size(room, session->output.length - offset);
    if (!count && session->state == SESSION_ENDED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (count)
        memcpy(out, session->output.data + offset, count);
    else
        request_suspend(request);
    request->watcher.position += count;
    session_output_taken(session);
    return (ssize_t)count;
}

static void on_output(void *request, UNUSED struct session *session) {
    request_resume(request);
}

void sessions_serve_output(struct request *request) {
    struct session *session = sessions_require(request);
    if (!session)
        return;
    request->watcher.reads = true;
    watch(request, session, on_output);
    /* The reader may pause for as long as the session's own link may. */
    tune_tcp(request->peer->fd, session->transport.link_timeout);
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              session->transport.link_timeout + STALLED_SECONDS);
    request_reply(request, 200, "text/plain; charset=utf-8",
                  MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16384, read_output, request, NULL));
}
