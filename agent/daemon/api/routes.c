#include "routes.h"

#include "authorize.h"
#include "base/text.h"
#include "handlers.h"
#include "wire/schema.h"

/* Made from openapi.json by the build. */
extern const char openapi_text[];

static void serve_openapi(struct request *request) {
    request_reply_text(request, 200, "application/json", openapi_text, strlen(openapi_text));
}

const struct route routes[] = {
    {"GET", "/status", status_serve, ANYONE},
    {"GET", "/", status_serve, ANYONE},
    {"GET", "/metrics", status_serve, ANYONE},
    {"GET", "/openapi.json", serve_openapi, ANYONE},
    {"POST", "/sessions", sessions_create, TOKEN_HOLDER, JOB_DEBUG},
    {"GET", "/sessions", sessions_serve_list, TOKEN_HOLDER},
    {"GET", "/sessions/*", sessions_serve_one, TOKEN_HOLDER},
    {"DELETE", "/sessions/*", sessions_delete, TOKEN_HOLDER},
    {"POST", "/sessions/*/start", sessions_start, TOKEN_HOLDER},
    {"GET", "/sessions/*/gdb", sessions_serve_stream, TOKEN_HOLDER},
    {"GET", "/sessions/*/stdio", sessions_serve_stream, TOKEN_HOLDER},
    {"GET", "/sessions/*/output", sessions_serve_output, TOKEN_HOLDER},
    {"POST", "/proofs", exchange_serve, TOKEN_HOLDER, JOB_PROVE},
    {"POST", "/inspections", exchange_serve, TOKEN_HOLDER, JOB_INSPECT},
    {"POST", "/processes", exchange_serve, TOKEN_HOLDER, JOB_PROCESSES},
    {"POST", "/stacks", exchange_serve, TOKEN_HOLDER, JOB_STACK},
    {"GET", "/crashes", exchange_serve_crashes, TOKEN_HOLDER, JOB_CRASHES},
    {"GET", "/crashes/*", exchange_serve_crashes, TOKEN_HOLDER, JOB_CRASHES},
    {"POST", "/libraries", exchange_serve_bundle, TOKEN_HOLDER, JOB_LIBRARIES},
    {"POST", "/files", exchange_serve, TOKEN_HOLDER, JOB_COMPARE},
    {"PUT", "/files/**", exchange_end_upload, TOKEN_HOLDER, JOB_STORE, exchange_begin_upload},
    {"PUT", "/trees/*", exchange_end_upload, TOKEN_HOLDER, JOB_MIRROR, exchange_begin_archive},
    {"GET", "/trees", exchange_serve_trees, TOKEN_HOLDER, JOB_LIST_TREES},
    {"DELETE", "/trees", exchange_serve_trees, TOKEN_HOLDER, JOB_CLEAR_TREES},
    {"POST", "/downloads", exchange_end_upload, TOKEN_HOLDER, JOB_DOWNLOAD, exchange_begin_archive},
    {0},
};

static bool path_matches(const char *pattern, const char *path, char **id) {
    size_t fixed = strcspn(pattern, "*");
    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return streq(pattern, path);
    bool all = pattern[fixed + 1] == '*';
    size_t length = strcspn(path + fixed, all ? "" : "/");
    if (!length || !streq(pattern + fixed + 1 + all, path + fixed + length))
        return false;
    replace(id, xstrndup(path + fixed, length));
    return true;
}

static void refuse_size(struct request *request) {
    request_refuse(request, "too-large", "The body is larger than %d bytes", MAX_BODY);
}

static void take_headers(struct request *request) {
    AUTO_STRV struct strv methods = {0};
    for (const struct route *route = routes; route->method && !request->route; route++) {
        if (!path_matches(route->path, request->path, &request->id))
            continue;
        if (streq(route->method, request->method) || (route->access == ANYONE && streq(request->method, "HEAD")))
            request->route = route;
        else
            strv_add(&methods, route->method);
    }
    if (!request->route && methods.count) {
        AUTO_FREE char *allowed = strv_join(&methods, ", ");
        request_refuse(request, "method-not-allowed", "This path takes %s", allowed);
        MHD_add_response_header(request->response, "Allow", allowed);
        return;
    }
    if (!request->route) {
        request_refuse(request, "not-found", "There is no such path; /openapi.json lists them");
        return;
    }
    request->kind = request->route->kind;
    bool needs_token = request->route->access == TOKEN_HOLDER || request_query(request, "container");
    if (needs_token)
        request->subject = xformat("%s %s", request->route->method, request->route->path);
    if (!authorize_request(request, needs_token))
        return;
    if (request->route->begin)
        request->route->begin(request);
    else if (request_declared_size(request) > MAX_BODY)
        refuse_size(request);
}

/* False to drop the connection. */
static bool take_body(struct request *request, const char *data, size_t length) {
    request->body_size += length;
    /* The library lets us reply only once the body has ended. Until then it is dropped. */
    if (request->response)
        return request->body_size <= (uint64_t)16 * MAX_BODY || (request->credentials.secret && request->route->begin);
    if (request->route->begin)
        exchange_take_upload(request, data, length);
    else if (request->body_size > MAX_BODY)
        refuse_size(request);
    else if (request->credentials.secret)
        buffer_add(&request->body, data, length);
    return true;
}

static mhd_result on_request(void *api, struct MHD_Connection *connection, const char *path, const char *method,
                             UNUSED const char *version, const char *body, size_t *body_size, void **context) {
    struct request *request = *context;
    if (request ? request->state == REQUEST_ABANDONED : !http_peer(connection))
        return MHD_NO;
    if (!request) {
        request = *context = request_new(api, connection, method, path);
        take_headers(request);
        /* A reply at this first call closes the connection, so it is only for a body that we will not wait for. */
        return request->response && request_body_unwelcome(request) && !request_queue(request) ? MHD_NO : MHD_YES;
    }
    if (*body_size) {
        bool go_on = take_body(request, body, *body_size);
        *body_size = 0;
        return go_on ? MHD_YES : MHD_NO;
    }
    /* The library may come to the body's end in the very turn in which we held it. */
    if (request->state == REQUEST_RECEIVING || request->state == REQUEST_HELD) {
        request->state = request->state == REQUEST_HELD ? REQUEST_WAITING : REQUEST_ANSWERING;
        if (!request->response)
            request->route->handle(request);
    }
    if (request->response)
        return request_queue(request) ? MHD_YES : MHD_NO;
    request_suspend(request);
    return MHD_YES;
}

bool api_open(struct api *api, struct peers *peers, int listener) {
    TAILQ_INIT(&api->sessions.all);
    api->http = (struct http){
        .peers = peers, .serve = on_request, .abandon = request_abandon, .finish = request_free, .owner = api};
    if (!authorize_open(api))
        return false;
    sessions_adopt(&api->sessions, &api->jobs);
    return http_start(&api->http, listener);
}

void api_close(struct api *api) {
    /* First, so that each upgraded connection is given back. */
    sessions_free(&api->sessions);
    http_stop(&api->http);
    reports_free(&api->reports);
    jobs_drop_spare(&api->jobs);
    watch_cancel(&api->token_watch);
    closep(&api->token_changes);
}
