#include "request.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/caps.h"
#include "wire/schema.h"

struct request *request_new(struct api *api, struct MHD_Connection *connection, const char *method, const char *path) {
    struct peer *peer = http_peer(connection);
    request_free(peer->request);
    peer->request = xzalloc(sizeof *peer->request);
    *peer->request =
        (struct request){.api = api, .peer = peer, .connection = connection, .method = method, .path = path};
    peer->request->reader.owner = peer->request->watcher.owner = peer->request;
    return peer->request;
}

static void let_go(struct request *request) {
    job_free(TAKE(request->job));
    reports_forget(&request->reader);
    session_unwatch(&request->watcher);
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
    FREE_ALL(request->id, request->subject, request);
}

bool request_read_body(struct request *request, struct job_description *asked) {
    AUTO_FREE char *fault = description_read(request->kind, request->body.data, request->body.length, asked);
    if (fault)
        request_refuse(request, "bad-request", "%s", fault);
    else if (schema_has_owner(request->kind) && !asked->owner)
        json_set_text(asked->json, "owner", request->credentials.token.id);
    buffer_free(&request->body);
    return !fault;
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
    AUTO_FREE char *api = xformat("%d", API_VERSION);
    MHD_add_response_header(response, API_HEADER, api);
    char name[HOST_NAME_MAX + 1] = "";
    if (request->credentials.secret && gethostname(name, HOST_NAME_MAX) == 0)
        MHD_add_response_header(response, NAME_HEADER, name);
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

void request_reply_json(struct request *request, unsigned status, json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2));
    AUTO_FREE char *lines = xformat("%s\n", text);
    json_decref(value);
    request_reply_text(request, status, status >= 400 ? "application/problem+json" : "application/json", lines,
                       strlen(lines));
}

struct problem_kind {
    const char *code;
    unsigned status;
};

/* A code that a worker made up is its failure. */
static const struct problem_kind *kind_of(const char *code) {
    static const struct problem_kind kinds[] = {
        {"worker-failed", 502},      {"bad-request", 400}, {"unauthorized", 401},      {"tls-required", 403},
        {"root-not-allowed", 403},   {"forbidden", 403},   {"not-found", 404},         {"no-container", 404},
        {"method-not-allowed", 405}, {"busy", 409},        {"already-connected", 409}, {"ended", 409},
        {"too-large", 413},          {"not-ready", 422},   {"stale-program", 422},     {"no-debugger", 422},
        {"too-many", 429},           {"disk-full", 507}};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (streq(kinds[i].code, code))
            return &kinds[i];
    return &kinds[0];
}

/* Returns false when a stranger's address has been refused so often that it gets no more lines. */
static bool log_refusal(struct request *request, const char *code, const char *detail) {
    unsigned failures = request->credentials.secret ? 0 : peer_failed(request->peer);
    struct address_text from = address_text(&request->peer->address, false);
    request->api->refusals++;
    /* The path stays out of the log, because a careless client may have put its token there. */
    if (failures <= MAX_FAILURES_PER_MINUTE)
        log_warning("refused: code=%s user=%s token=%s from=%s privilege=none %s: %.300s", code,
                    request->credentials.secret ? request->credentials.token.user : "-",
                    request->credentials.secret ? request->credentials.token.id : "-", from.text,
                    request->subject ? request->subject : "request", detail);
    else if (failures == MAX_FAILURES_PER_MINUTE + 1)
        log_warning("from=%s is refused too often; no more of that is logged for a minute", from.text);
    return failures <= MAX_FAILURES_PER_MINUTE;
}

void request_report(struct request *request, const struct problem *problem) {
    const struct problem_kind *kind = kind_of(problem->code);
    const char *detail = problem->detail;
    /* A stranger who asks for what does not exist has tried nothing. */
    bool worth_a_line = request->credentials.secret || (kind->status != 404 && kind->status != 405);
    if (worth_a_line && !log_refusal(request, kind->code, detail) && kind->status == 401) {
        kind = kind_of("too-many");
        detail = "Too many requests from your address had no valid token. A valid one still works";
    }
    json_t *document =
        json_pack("{sssssissso}", "type", "about:blank", "title", MHD_get_reason_phrase_for(kind->status), "status",
                  (int)kind->status, "code", kind->code, "detail", json_text(detail));
    if (problem->checks)
        json_object_set(document, "checks", problem->checks);
    request_reply_json(request, kind->status, document);
    if (kind->status == 401)
        MHD_add_response_header(request->response, "WWW-Authenticate", "Bearer");
}

void request_refuse(struct request *request, const char *code, const char *format, ...) {
    AUTO_FREE char *detail = FORMATTED(format);
    request_report(request, &(struct problem){.code = (char *)code, .detail = detail});
}

bool request_queue(struct request *request) {
    struct MHD_Response *response = TAKE(request->response);
    bool queued = MHD_queue_response(request->connection, request->status, response) == MHD_YES;
    MHD_destroy_response(response);
    return queued;
}

void request_suspend(struct request *request) {
    if (request->state != REQUEST_RECEIVING && request->state != REQUEST_ANSWERING)
        return;
    request->state = request->state == REQUEST_RECEIVING ? REQUEST_HELD : REQUEST_WAITING;
    MHD_suspend_connection(request->connection);
    /* The library does not notice that the client of a suspended connection has left. */
    if (request->credentials.secret)
        watch_fd(&request->hangup, request->peer->http_fd, EPOLLRDHUP, request_abandon, request);
}

void request_resume(struct request *request) {
    if (request->state != REQUEST_HELD && request->state != REQUEST_WAITING)
        return;
    request->state = request->state == REQUEST_HELD ? REQUEST_RECEIVING : REQUEST_ANSWERING;
    watch_cancel(&request->hangup);
    MHD_resume_connection(request->connection);
    http_wake(&request->api->http);
}

void request_abandon(void *owner) {
    struct request *request = owner;
    let_go(request);
    request_resume(request);
    request->state = REQUEST_ABANDONED;
}
