/* One HTTP request. A route replies at once or later; until it does, the connection is suspended. */
#pragma once

#include <microhttpd.h>

#include "auth/token.h"
#include "base/buffer.h"
#include "base/json.h"
#include "peer.h"

struct request {
    struct agent *agent;
    struct peer *peer;
    struct MHD_Connection *connection;
    const char *method, *path;
    const struct route *route;
    char *id; /* what stood for the * in the route's path */

    const char *secret; /* null without a valid token */
    struct token token;
    struct buffer body;
    uint64_t body_size;
    bool handled;
    char *subject; /* what was asked for, for the log */

    unsigned status;
    struct MHD_Response *response; /* set until it is queued */
    bool suspended, abandoned;
    struct watch hangup;

    void *waits_for; /* the report, session or link that will move it on */
    void (*release)(
        struct request *request); /* lets go of that; called once, when the request ends or its client leaves */
    uint64_t position;            /* in a session's output */
    struct buffer outgoing;       /* of a bundle */
    enum { STREAM_NONE, STREAM_OPEN, STREAM_WHOLE, STREAM_BROKEN } stream;
};

struct request *request_new(struct peer *peer, struct MHD_Connection *connection, const char *method, const char *path);
void request_free(struct request *request);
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
/* Replies with a problem document, and logs the refusal. checks may be null, and is not taken. */
void request_refuse(struct request *request, const char *code, json_t *checks, const char *format, ...) PRINTF(4);

/* For libmicrohttpd's callbacks. */
bool request_queue(struct request *request);
void request_suspend(struct request *request);
void request_resume(struct request *request);
void request_abandon(struct request *request);

/* Calls `visit` for each request that waits for this. */
void requests_waiting(struct agent *agent, void *object, void (*visit)(struct request *request, void *object));
