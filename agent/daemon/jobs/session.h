/* A session is a job that outlives the request that made it. It has a transport to its debugger, an output, and a
 * reason for its end. */
#pragma once

#include "daemon/net/transport.h"
#include "job.h"
#include "wire/schema.h"

enum session_state {
    SESSION_STARTING, /* only the request that made it knows of it */
    SESSION_WAITING,
    SESSION_CONNECTED,
    SESSION_ENDING, /* the worker clears up; clients still see the state before */
    SESSION_ENDED,
    SESSION_GONE, /* it is being freed. If it never started, its job has the problem */
};

struct sessions {
    TAILQ_HEAD(, session) all; /* the oldest first */
    unsigned long started;
    bool stopping;
};

/* Is told of each new state, and of new output. A session that is starting goes with its last watcher. */
struct session_watcher {
    LIST_ENTRY(session_watcher) entry;
    struct session *session; /* null while it watches none */
    void (*changed)(void *owner, struct session *session);
    void *owner;
    bool reads;        /* the output, which then waits for it */
    uint64_t position; /* in that */
};

/* Who asked for a session, and for what. */
struct session_order {
    const struct credentials *credentials;
    struct address from, at;
    const struct job_description *asked;
    const char *subject; /* the program or pid, for the log */
};

struct session {
    TAILQ_ENTRY(session) entry;
    struct sessions *sessions;
    const struct config *config;
    struct token token;
    struct address from, at;
    char *subject;
    enum debugger debugger;
    bool wants_port, starts_alone, debugs, detached, adopted;

    enum session_state state;
    const char *reason;
    bool stuck;       /* it counts as ended, but its worker never said that it was done */
    json_t *document; /* what GET answers */
    struct job *job;  /* null once ended */
    struct transport transport;
    struct watch timer;
    struct watch first_reader; /* is on while the output waits for one */
    LIST_HEAD(, session_watcher) watchers;
    struct buffer output;
    uint64_t output_start; /* how much has been dropped from its front */
};

struct session *session_start(struct sessions *sessions, struct jobs *jobs, const struct session_order *order);
/* For a detached job of an earlier agent's. Takes the connection. */
void session_adopt(struct sessions *sessions, struct jobs *jobs, const struct token *token, int fd);
/* Starts one that waits, with no stream. */
void session_connect(struct session *session);
bool session_is_of(const struct session *session, const struct token *token);
/* sharing.c: whose it is, and since when. */
char *session_holder(const struct session *session);
/* Tells the worker to end. The session has ended once the worker has cleared up. The first reason stands. */
void session_end(struct session *session, const char *reason);
void session_watch(struct session *session, struct session_watcher *watcher);
void session_unwatch(struct session_watcher *watcher);
/* After a reader has moved its position. */
void session_output_taken(struct session *session);

/* Whoever's it is, and even if it is starting. Or null. */
struct session *sessions_with_id(const struct sessions *sessions, const char *id);
/* The token's session of that id, or null. */
struct session *sessions_find(const struct sessions *sessions, const struct token *token, const char *id);
/* sharing.c: the token's own; or everybody's that have not ended, as far as it may see them. */
json_t *sessions_list(const struct sessions *sessions, const struct token *token, bool of_all);
/* adoption.c: returns once the detached jobs have answered. */
void sessions_adopt(struct sessions *sessions, struct jobs *jobs);
/* The sessions that have not ended, of one token or with null of all. */
unsigned sessions_live(const struct sessions *sessions, const struct token *token);
/* Ends them all because the agent is stopping, and lets no more start. It lets go of the detached ones. */
void sessions_stop(struct sessions *sessions);
/* Whether a client has yet to take the end of one's stream or output. */
bool sessions_are_delivering(const struct sessions *sessions);
void sessions_free(struct sessions *sessions);
