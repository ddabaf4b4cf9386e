/* What a worker knows of its one job: what the broker granted, what the client asked, and the connection to the agent.
 */
#pragma once

#include <unistd.h>

#include "base/config.h"
#include "base/json.h"
#include "probe/facts.h"
#include "wire/frame.h"
#include "wire/schema.h"

enum { AGENT_FD = STDIN_FILENO };

struct cleanup;

struct worker {
    const char *user;
    const char *rootfs; /* the simulated board, or null */
    enum privilege privilege, ceiling;
    const char *why_root;
    struct config config;
    struct account account; /* the token's, also when the job runs as root; in a container, its user */
    const struct job_description *asked;
    pid_t target;          /* the process that it names, by the number that this job knows it by; or 0 */
    bool server_was_tried; /* so that the facts need not start it */
    struct buffer input;   /* from the agent, not yet taken */
    struct cleanup *cleanup;

    /* For a job in a container; else null. */
    const struct container_facts *container;
    const char *store;     /* the folder that has the container's trees */
    uid_t store_user;      /* whose those are, by the container's own number */
    char *not_running;     /* why the job has only that folder, and is not in the container */
    struct facts *outside; /* the board's, for a job that judges */
};

/* Waits for the next frame. False when the agent has gone. */
bool worker_read(struct worker *worker, struct frame *frame);
/* These take the JSON, and return the job's exit code. */
int worker_send(enum frame_type type, json_t *value);
int worker_refuse(const char *code, json_t *checks, const char *format, ...) PRINTF(3);
#define REFUSED(...) (worker_refuse(__VA_ARGS__), false)

/* The subject of a session with this job's token. */
struct subject worker_subject(const struct worker *worker);
/* The board's facts, with the toolkit that the request names. Takes over the subject. */
struct facts *worker_facts(const struct worker *worker, struct subject subject);

int job_session(struct worker *worker);
int job_prove(struct worker *worker);
int job_inspect(struct worker *worker);
int job_status(struct worker *worker);
int job_compare(struct worker *worker);
int job_store(struct worker *worker);
int job_libraries(struct worker *worker);
int job_processes(struct worker *worker);
int job_mirror(struct worker *worker);
int job_list_trees(struct worker *worker);
int job_clear_trees(struct worker *worker);
int job_download(struct worker *worker);
