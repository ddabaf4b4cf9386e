/* One HTTP request. A route replies at once or later; until it does, the connection is suspended. */
#pragma once

#include "daemon/jobs/reports.h"
#include "daemon/jobs/session.h"
#include "daemon/net/http.h"

/* What the requests share. */
struct api {
    struct http http;
    int token_changes; /* inotify, on the tokens' folder */
    struct watch token_watch;
    struct jobs jobs;
    struct sessions sessions;
    struct reports reports;
    unsigned long refusals;
};

struct request {
    struct api *api;
    struct peer *peer;
    struct MHD_Connection *connection;
    const char *method, *path;
    const struct route *route;
    enum job_kind kind; /* of the route's job, if it has one */
    char *id;           /* what stood for the * in the route's path */
    char *subject;      /* what was asked for, for the log */
    struct credentials credentials;

    enum {
        REQUEST_RECEIVING,
        REQUEST_HELD, /* suspended, until its job has room for more of the body */
        REQUEST_ANSWERING,
        REQUEST_WAITING, /* suspended, until there is an answer or more of it */
        REQUEST_ABANDONED,
    } state;
    struct watch hangup;
    struct buffer body;
    uint64_t body_size;
    unsigned status;
    struct MHD_Response *response; /* set until it is queued */

    /* What will move it on. It lets go of these when it ends, or its client leaves. */
    struct job *job;
    struct report_reader reader;
    struct session_watcher watcher;
    struct buffer outgoing; /* what the job has sent, and the client has yet to get */
};

struct request *request_new(struct api *api, struct MHD_Connection *connection, const char *method, const char *path);
void request_free(struct request *request);
/* The body, as the route's job wants it. When it is wrong, refuses the request and returns false. */
bool request_read_body(struct request *request, struct job_description *asked);
const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);
/* Content-Length; 0 without one. */
uint64_t request_declared_size(const struct request *request);
/* Whether a refusal should go out without reading the body first. */
bool request_body_unwelcome(const struct request *request);

/* These take the response or the JSON. type may be null. */
void request_reply(struct request *request, unsigned status, const char *type, struct MHD_Response *response);
void request_reply_text(struct request *request, unsigned status, const char *type, const char *text, size_t length);
void request_reply_json(struct request *request, unsigned status, json_t *value);
/* These reply with a problem document, and log the refusal. */
void request_report(struct request *request, const struct problem *problem);
void request_refuse(struct request *request, const char *code, const char *format, ...) PRINTF(3);

/* Only within libmicrohttpd's callbacks. */
bool request_queue(struct request *request);
void request_suspend(struct request *request);
/* Outside them. */
void request_resume(struct request *request);
void request_abandon(void *owner);
