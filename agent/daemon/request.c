#include "request.h"

#include "base/log.h"
#include "base/text.h"
#include "caps.h"
#include "http.h"
#include "wire/schema.h"

struct request *request_new(struct peer *peer, struct MHD_Connection *connection, const char *method,
                            const char *path) {
    request_free(peer->request);
    peer->request = xzalloc(sizeof *peer->request);
    *peer->request =
        (struct request){.agent = peer->agent, .peer = peer, .connection = connection, .method = method, .path = path};
    return peer->request;
}

static void let_go(struct request *request) {
    void (*release)(struct request *) = TAKE(request->release);
    if (release)
        release(request);
    request->waits_for = NULL;
}

void request_free(struct request *request) {
    if (!request)
        return;
    let_go(request);
    watch_cancel(&request->hangup);
    if (request->response)
        MHD_destroy_response(request->response);
    buffer_free(&request->body);
    buffer_free(&request->outgoing);
    request->peer->request = NULL;
    free(request->id);
    free(request->subject);
    free(request);
}

const char *request_header(const struct request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_query(const struct request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

uint64_t request_declared_size(const struct request *request) {
    const char *text = request_header(request, "Content-Length");
    return text ? strtoull(text, NULL, 10) : 0;
}

bool request_body_unwelcome(const struct request *request) {
    /* A client that is still sending when we close may never see the reply, so a modest body is read and dropped. */
    return request_header(request, "Expect") || request_declared_size(request) > (uint64_t)16 * MAX_BODY;
}

void request_reply(struct request *request, unsigned status, const char *type, struct MHD_Response *response) {
    if (!response)
        abort();
    if (type) {
        MHD_add_response_header(response, "Content-Type", type);
        MHD_add_response_header(response, "Cache-Control", "no-store");
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    }
    if (request->response)
        MHD_destroy_response(request->response);
    request->status = status;
    request->response = response;
    request_resume(request);
}

void request_reply_text(struct request *request, unsigned status, const char *type, const char *text, size_t length) {
    request_reply(request, status, type, MHD_create_response_from_buffer(length, (void *)text, MHD_RESPMEM_MUST_COPY));
}

static void reply_json_as(struct request *request, unsigned status, const char *type, json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2));
    AUTO_FREE char *lines = xformat("%s\n", text);
    json_decref(value);
    request_reply_text(request, status, type, lines, strlen(lines));
}

void request_reply_json(struct request *request, unsigned status, json_t *value) {
    reply_json_as(request, status, "application/json", value);
}

static const struct problem {
    const char *code;
    unsigned status;
} problems[] = {
    {"worker-failed", 502},
    {"bad-request", 400},
    {"unauthorized", 401},
    {"tls-required", 403},
    {"root-not-allowed", 403},
    {"forbidden", 403},
    {"not-found", 404},
    {"method-not-allowed", 405},
    {"busy", 409},
    {"already-connected", 409},
    {"ended", 409},
    {"too-large", 413},
    {"not-ready", 422},
    {"stale-program", 422},
    {"too-many", 429},
    {"disk-full", 507},
};

/* A code that a worker made up is its failure. */
static const struct problem *problem_for(const char *code) {
    for (size_t i = 0; i < COUNT(problems); i++)
        if (streq(problems[i].code, code))
            return &problems[i];
    return &problems[0];
}

/* Returns false when a stranger's address has been refused so often that it gets no more lines. */
static bool log_refusal(struct request *request, const char *code, const char *detail) {
    unsigned failures = request->secret ? 0 : peer_failed(request->peer);
    struct address_text from = address_text(&request->peer->address, false);
    request->agent->requests_refused++;
    /* The path stays out of the log, because a careless client may have put its token there. */
    if (failures <= MAX_FAILURES_PER_MINUTE)
        log_warning("refused: code=%s user=%s token=%s from=%s privilege=none %s: %.300s", code,
                    request->secret ? request->token.user : "-", request->secret ? request->token.id : "-", from.text,
                    request->subject ? request->subject : "request", detail);
    else if (failures == MAX_FAILURES_PER_MINUTE + 1)
        log_warning("from=%s is refused too often; no more of that is logged for a minute", from.text);
    return failures <= MAX_FAILURES_PER_MINUTE;
}

void request_refuse(struct request *request, const char *code, json_t *checks, const char *format, ...) {
    const struct problem *problem = problem_for(code);
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *detail = xvformat(format, arguments);
    va_end(arguments);
    /* A stranger who asks for what does not exist has tried nothing. */
    bool worth_a_line = request->secret || (problem->status != 404 && problem->status != 405);
    if (worth_a_line && !log_refusal(request, problem->code, detail) && problem->status == 401) {
        problem = problem_for("too-many");
        replace(&detail, xstrdup("Too many requests from your address had no valid token. A valid one still works"));
    }
    json_t *document =
        json_pack("{sssssissso}", "type", "about:blank", "title", MHD_get_reason_phrase_for(problem->status), "status",
                  (int)problem->status, "code", problem->code, "detail", json_text(detail));
    if (checks)
        json_object_set(document, "checks", checks);
    reply_json_as(request, problem->status, "application/problem+json", document);
    if (problem->status == 401)
        MHD_add_response_header(request->response, "WWW-Authenticate", "Bearer");
}

bool request_queue(struct request *request) {
    struct MHD_Response *response = TAKE(request->response);
    bool queued = MHD_queue_response(request->connection, request->status, response) == MHD_YES;
    MHD_destroy_response(response);
    return queued;
}

static void on_hangup(void *owner) {
    request_abandon(owner);
}

void request_suspend(struct request *request) {
    if (request->suspended)
        return;
    request->suspended = true;
    MHD_suspend_connection(request->connection);
    /* The library does not notice that the client of a suspended connection has left. */
    if (request->secret)
        watch_fd(&request->hangup, request->agent->event, request->peer->http_fd, EPOLLRDHUP, on_hangup, request);
}

void request_resume(struct request *request) {
    if (!request->suspended)
        return;
    request->suspended = false;
    watch_cancel(&request->hangup);
    MHD_resume_connection(request->connection);
    http_wake(request->agent->http);
}

void request_abandon(struct request *request) {
    request->abandoned = true;
    let_go(request);
    request_resume(request);
}

void requests_waiting(struct agent *agent, void *object, void (*visit)(struct request *request, void *object)) {
    struct peer *peer = NULL;
    TAILQ_FOREACH(peer, &agent->peers, entry)
        if (peer->request && peer->request->waits_for == object)
            visit(peer->request, object);
}
