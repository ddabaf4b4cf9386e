#include "session.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "caps.h"
#include "exchange.h"

static void log_event(const struct session *session, const char *event, const char *more) {
    log_info("session %s %s: user=%s token=%s from=%s privilege=%s %s%s", session->id, event, session->token.user,
             session->token.id, address_text(&session->from, false).text, json_get_text(session->document, "privilege"),
             more, session->what);
}

static void forget_session(struct request *request, void *object) {
    (void)object;
    request->release = NULL;
    request_abandon(request);
}

static void session_free(void *owner) {
    struct session *session = owner;
    requests_waiting(session->agent, session, forget_session);
    TAILQ_REMOVE(&session->agent->sessions, session, entry);
    debugger_close(&session->debugger);
    link_free(session->link);
    watch_cancel(&session->timer);
    buffer_free(&session->output);
    json_decref(session->document);
    free(session->what);
    free(session->id);
    free(session);
}

void session_end(struct session *session, const char *reason) {
    if (!session->link || session->ending)
        return;
    session->ending = true;
    session->reason = session->reason ? session->reason : reason;
    debugger_close(&session->debugger);
    watch_cancel(&session->timer);
    session->link->channel.paused = false;
    channel_flush(&session->link->channel);
    shutdown(session->link->channel.fd, SHUT_WR);
    link_expect(session->link, SESSION_END_MS);
}

static void drop_oldest_ended(struct agent *agent) {
    struct session *oldest = NULL;
    struct session *session = NULL;
    unsigned ended = 0;
    TAILQ_FOREACH(session, &agent->sessions, entry)
        if (session->state == SESSION_ENDED && ended++ == 0)
            oldest = session;
    if (ended >= MAX_ENDED_SESSIONS)
        session_free(oldest);
}

static void finish(struct session *session) {
    if (!session->reason)
        session->reason = session->link->fault == LINK_REVOKED ? "revoked" : "worker-failed";
    json_set_text(session->document, "reason", session->reason);
    AUTO_FREE char *more = xformat("reason=%s ", session->reason);
    log_event(session, "ended", more);
    drop_oldest_ended(session->agent);
    session->state = SESSION_ENDED;
    link_free(TAKE(session->link));
    debugger_close_when_sent(&session->debugger);
    watch_time(&session->timer, session->agent->event, SESSION_KEPT_MS, session_free, session);
    requests_waiting(session->agent, session, session_wake_request);
}

static void on_nobody_came(void *owner) {
    session_end(owner, "timeout");
}

void session_connected(struct session *session) {
    session->state = SESSION_CONNECTED;
    watch_cancel(&session->timer);
    link_send(session->link, FRAME_CONNECT, NULL, 0);
}

static struct request *creator_of(const struct session *session) {
    struct peer *peer = NULL;
    TAILQ_FOREACH(peer, &session->agent->peers, entry)
        if (peer->request && peer->request->waits_for == session)
            return peer->request;
    abort(); /* a starting session is freed with its request */
}

/* Takes from the worker's message what a worker may say, and no more. False when it is not to be believed. */
static bool describe(struct session *session, const json_t *ready) {
    static const char *const texts[] = {"privilege_reason", "program", "cwd", "interpreter"};
    const char *privilege = json_get_text(ready, "privilege");
    bool root = streq(privilege, "root");
    if (root ? !session->token.allow_root : !streq(privilege, "user") && !streq(privilege, "groups"))
        return false;
    json_t *document = session->document;
    json_object_set_new(document, "uid", json_integer(root ? 0 : session->token.uid));
    json_set_text(document, "privilege", privilege);
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *text = json_get_text(ready, texts[i]);
        json_set_text(document, texts[i], text && strlen(text) < 4096 ? text : NULL);
    }
    json_object_set_new(document, "relay", json_integer(json_get_number(ready, "relay")));
    json_object_set_new(document, "checks", link_checks(ready));
    return true;
}

static bool gpu_is_taken(const struct agent *agent) {
    const struct session *other = NULL;
    TAILQ_FOREACH(other, &agent->sessions, entry)
        if ((other->state == SESSION_WAITING || other->state == SESSION_CONNECTED) && !other->ending)
            return true;
    return false;
}

/* Answers the request that asked for the session, by the worker's first word or with null by its end. */
static void answer_creator(struct session *session, const struct frame *frame) {
    struct agent *agent = session->agent;
    struct request *request = creator_of(session);
    AUTO_JSON json_t *ready = frame && frame->type == FRAME_REPLY ? link_json(frame) : NULL;
    int r = 0;
    request->waits_for = NULL;
    request->release = NULL;
    if (!ready || !describe(session, ready))
        link_refuse(session->link, frame, request);
    else if (json_get_flag(ready, "exclusive") && gpu_is_taken(agent))
        request_refuse(request, "busy", NULL,
                       "This GPU takes one debug session at a time, and one is running. End it first");
    else if (session->wants_port && (r = debugger_listen(&session->debugger)) < 0)
        request_refuse(request, r == -EADDRINUSE ? "busy" : "worker-failed", NULL,
                       "Cannot open port %u: %s. Another session may be waiting on it", agent->config.listen_port,
                       strerror(-r));
    if (request->response)
        return;

    session->state = SESSION_WAITING;
    agent->sessions_started++;
    if (session->wants_port)
        json_object_set_new(session->document, "port", json_integer(agent->config.listen_port));
    link_expect(session->link, 0);
    watch_time(&session->timer, agent->event, (int64_t)agent->config.connect_timeout * 1000, on_nobody_came, session);
    log_event(session, "started", "");
    AUTO_FREE char *location = xformat("/sessions/%s", session->id);
    request_reply_json(request, 201, session_json(session));
    MHD_add_response_header(request->response, "Location", location);
}

static void take_output(struct session *session, const struct frame *frame) {
    buffer_add(&session->output, frame->data, frame->length);
    size_t excess = session->output.length - min_size(session->output.length, MAX_OUTPUT_KEPT);
    buffer_drop(&session->output, excess);
    session->output_start += excess;
    if (session->state != SESSION_STARTING)
        requests_waiting(session->agent, session, session_wake_request);
}

static void take_end(struct session *session, const struct frame *frame) {
    static const char *const reasons[] = {"program-exited", "server-exited", "stopped"};
    AUTO_JSON json_t *end = link_json(frame);
    json_t *code = json_object_get(end, "exit_code");
    if (json_is_integer(code) && json_integer_value(code) >= 0 && json_integer_value(code) < 512)
        json_object_set(session->document, "exit_code", code);
    const char *detail = json_get_text(end, "detail");
    json_set_text(session->document, "detail", detail && strlen(detail) < 4096 ? detail : NULL);
    for (size_t i = 0; i < COUNT(reasons) && !session->reason; i++)
        if (streq(json_get_text(end, "reason"), reasons[i]))
            session->reason = reasons[i];
    if (!session->ending)
        link_expect(session->link, SESSION_END_MS);
}

static void on_worker(void *owner) {
    struct session *session = owner;
    struct link *link = session->link;
    struct frame frame;
    while (link_take(link, &frame)) {
        if (frame.type == FRAME_OUTPUT) {
            take_output(session, &frame);
        } else if (session->state == SESSION_STARTING) {
            answer_creator(session, &frame);
            if (session->state == SESSION_STARTING) {
                session_free(session);
                return;
            }
        } else if (frame.type == FRAME_DATA) {
            debugger_add(&session->debugger, frame.data, frame.length);
        } else if (frame.type == FRAME_END) {
            take_end(session, &frame);
        } else {
            link->fault = LINK_NONSENSE;
        }
    }
    if (!link_is_over(link)) {
        debugger_balance(&session->debugger);
    } else if (session->state == SESSION_STARTING) {
        answer_creator(session, NULL);
        session_free(session);
    } else {
        finish(session);
    }
}

static void on_creator_gone(struct request *request) {
    session_free(TAKE(request->waits_for));
}

void session_create(struct request *request) {
    struct agent *agent = request->agent;
    AUTO_JSON json_t *body = exchange_read_body(request);
    if (!body)
        return;
    AUTO_FREE char *program = shell_quote(json_get_text_or(body, "program", ""));
    json_t *pid = json_object_get(body, "pid");
    replace(&request->subject, pid ? xformat("pid=%lld", json_integer_value(pid)) : xformat("program=%.500s", program));
    if (sessions_live(agent, request->token.id) >= MAX_SESSIONS_PER_TOKEN) {
        request_refuse(request, "too-many", NULL, "This token has %d sessions already. End one first",
                       MAX_SESSIONS_PER_TOKEN);
        return;
    }
    struct session *session = xzalloc(sizeof *session);
    *session = (struct session){.agent = agent,
                                .id = random_hex(6),
                                .token = request->token,
                                .from = request->peer->address,
                                .local = request->peer->local,
                                .what = xstrdup(request->subject),
                                .wants_port = json_get_flag(body, "listen")};
    session->document = json_pack("{sssnsnsnsnsOsnsnsn}", "id", session->id, "state", "uid", "privilege", "port", "pid",
                                  pid ? pid : json_null(), "reason", "detail", "exit_code");
    debugger_init(&session->debugger, session);
    TAILQ_INSERT_TAIL(&agent->sessions, session, entry);
    session->link = link_open(request, JOB_DEBUG, body, on_worker, session);
    if (!session->link) {
        session_free(session);
        return;
    }
    request->waits_for = session;
    request->release = on_creator_gone;
}

json_t *session_json(const struct session *session) {
    static const char *const states[] = {"starting", "waiting", "connected", "ended"};
    json_t *document = json_deep_copy(session->document);
    json_set_text(document, "state", states[session->state]);
    return document;
}

unsigned sessions_live(const struct agent *agent, const char *token_id) {
    unsigned count = 0;
    const struct session *session = NULL;
    TAILQ_FOREACH(session, &agent->sessions, entry)
        count += session->state != SESSION_ENDED && (!token_id || streq(session->token.id, token_id));
    return count;
}

void sessions_free(struct agent *agent) {
    for (struct session *session = TAILQ_FIRST(&agent->sessions), *next = NULL; session; session = next) {
        next = TAILQ_NEXT(session, entry);
        if (session->state == SESSION_WAITING || session->state == SESSION_CONNECTED)
            log_event(session, "ended", "reason=agent-stopped ");
        session_free(session);
    }
}
