#include "routes.h"

#include "base/text.h"
#include "exchange.h"
#include "guard.h"
#include "session.h"
#include "status.h"
#include "wire/schema.h"

/* Made from openapi.json by the build. */
extern const char openapi_text[];

static void serve_openapi(struct request *request) {
    request_reply_text(request, 200, "application/json", openapi_text, strlen(openapi_text));
}

static const struct route routes[] = {
    {.method = "GET", .path = "/status", .handle = status_serve},
    {.method = "GET", .path = "/", .handle = status_serve},
    {.method = "GET", .path = "/metrics", .handle = status_serve},
    {.method = "GET", .path = "/openapi.json", .handle = serve_openapi},
    {.method = "POST", .path = "/sessions", .needs_token = true, .handle = session_create, .job = JOB_DEBUG},
    {.method = "GET", .path = "/sessions", .needs_token = true, .handle = session_serve_list},
    {.method = "GET", .path = "/sessions/*", .needs_token = true, .handle = session_serve_one},
    {.method = "DELETE", .path = "/sessions/*", .needs_token = true, .handle = session_serve_delete},
    {.method = "GET", .path = "/sessions/*/gdb", .needs_token = true, .handle = session_serve_gdb},
    {.method = "GET", .path = "/sessions/*/output", .needs_token = true, .handle = session_serve_output},
    {.method = "POST", .path = "/proofs", .needs_token = true, .handle = exchange_handle, .job = JOB_PROVE},
    {.method = "POST", .path = "/inspections", .needs_token = true, .handle = exchange_handle, .job = JOB_INSPECT},
    {.method = "POST", .path = "/processes", .needs_token = true, .handle = exchange_handle, .job = JOB_PROCESSES},
    {.method = "POST", .path = "/libraries", .needs_token = true, .handle = exchange_handle, .job = JOB_LIBRARIES},
    {.method = "POST", .path = "/files", .needs_token = true, .handle = exchange_handle, .job = JOB_COMPARE},
    {.method = "PUT",
     .path = "/files/**",
     .needs_token = true,
     .handle = exchange_end_upload,
     .job = JOB_STORE,
     .streams_body = true},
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
    request_refuse(request, "too-large", NULL, "The body is larger than %d bytes", MAX_BODY);
}

void routes_begin(struct request *request) {
    AUTO_STRV struct strv methods = {0};
    for (const struct route *route = routes; route < routes + COUNT(routes) && !request->route; route++) {
        if (!path_matches(route->path, request->path, &request->id))
            continue;
        if (streq(route->method, request->method) || (!route->needs_token && streq(request->method, "HEAD")))
            request->route = route;
        else
            strv_add(&methods, route->method);
    }
    if (!request->route && methods.count) {
        AUTO_FREE char *allowed = strv_join(&methods, ", ");
        request_refuse(request, "method-not-allowed", NULL, "This path takes %s", allowed);
        MHD_add_response_header(request->response, "Allow", allowed);
        return;
    }
    if (!request->route) {
        request_refuse(request, "not-found", NULL, "There is no such path; /openapi.json lists them");
        return;
    }
    if (request->route->needs_token)
        request->subject = xformat("%s %s", request->route->method, request->route->path);
    if (!guard_admit(request, request->route->needs_token))
        return;
    if (request->route->streams_body)
        exchange_begin_upload(request);
    else if (request_declared_size(request) > MAX_BODY)
        refuse_size(request);
}

bool routes_take_body(struct request *request, const char *data, size_t length) {
    request->body_size += length;
    /* The library lets us reply only once the body has ended. Until then it is dropped. */
    if (request->response)
        return request->body_size <= (uint64_t)16 * MAX_BODY || (request->secret && request->route->streams_body);
    if (request->route->streams_body)
        exchange_take_upload(request, data, length);
    else if (request->body_size > MAX_BODY)
        refuse_size(request);
    else if (request->secret)
        buffer_add(&request->body, data, length);
    return true;
}

void routes_handle(struct request *request) {
    request->route->handle(request);
}
