/* Debug sessions. session.c has their life; session_routes.c what clients may ask; debugger.c the debugger's
 * connection. */
#pragma once

#include "debugger.h"
#include "link.h"

struct session {
    TAILQ_ENTRY(session) entry;
    struct agent *agent;
    char *id;
    struct token token;
    struct address from, local;
    char *what; /* the program or pid, for the log */
    /* A session is STARTING while its request is unanswered, and no other request sees it. */
    enum { SESSION_STARTING, SESSION_WAITING, SESSION_CONNECTED, SESSION_ENDED } state;
    bool ending;
    bool wants_port;
    json_t *document; /* what GET answers, but for the state */
    const char *reason;

    struct link *link; /* null once ended */
    struct debugger debugger;
    struct watch timer;
    struct buffer output;
    uint64_t output_start; /* how much has been dropped from its front */
};

json_t *session_json(const struct session *session);
/* A debugger is there. */
void session_connected(struct session *session);
/* Tells the worker to end. The session has ended once the worker has cleared up. The first reason stands. */
void session_end(struct session *session, const char *reason);
/* The sessions that have not ended, of one token or with null of all. */
unsigned sessions_live(const struct agent *agent, const char *token_id);
void sessions_free(struct agent *agent);

/* Tells a request that waits for the session that there is more output, or that it has ended. */
void session_wake_request(struct request *request, void *object);

void session_create(struct request *request);
void session_serve_list(struct request *request);
void session_serve_one(struct request *request);
void session_serve_delete(struct request *request);
void session_serve_gdb(struct request *request);
void session_serve_output(struct request *request);
