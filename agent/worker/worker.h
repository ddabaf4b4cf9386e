/* What a worker knows of its one job: what the broker granted, what the client asked, and the connection to the agent.
 * A worker ends with its job, so what lasts that long is not freed. */
#pragma once

#include <unistd.h>

#include "base/config.h"
#include "base/json.h"
#include "probe/facts.h"
#include "wire/frame.h"
#include "wire/grant.h"
#include "wire/schema.h"

/* What a job's programs find around them, on the board or in a container. */
struct surroundings {
    const char *name;   /* "board" or "container", for messages */
    const char *folder; /* in which a program starts */
    struct strv login;  /* its variables */
    bool adds_toolkit;  /* to the PATH among those */
    const char *store;  /* the folder that has the trees, or null for the account's own */
    uid_t store_user;
    bool own_mounts;         /* the job's are a copy of its target's */
    const char *target_root; /* is set when the job has more rights than its target, and so stays out of its files */
    const char *no_display, *no_watchdog; /* what to tell a user who wants one, or whose process has one */
};

struct cleanup;

struct worker {
    const struct grant *grant;
    const char *user;
    const char *rootfs; /* the simulated board, or null */
    enum privilege privilege, ceiling;
    const char *why_root;
    struct config config;
    struct account account; /* the token's, whatever rights the job has; in a container, its user */
    struct surroundings place;
    const struct container_facts *container; /* for the facts alone; may be null */
    const struct job_description *asked;
    pid_t target;        /* the process that it names, by the number that this job knows it by; or 0 */
    struct buffer input; /* from the agent, not yet taken */
    struct cleanup *cleanup;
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

/* These two fill in the surroundings. The second takes the FRAME_CONTAINER, and also finds the account. */
void settle_on_board(struct worker *worker);
void settle_in_container(struct worker *worker, const struct frame *frame);

/* What a worker does in place of a job: for the broker, and outside a container while a job is in it. */
__attribute__((noreturn)) void adviser_serve(const struct grant *grant, const char *rootfs);
__attribute__((noreturn)) void outside_serve(struct worker *worker);

int job_session(struct worker *worker);
int job_prove(struct worker *worker);
int job_inspect(struct worker *worker);
int job_status(struct worker *worker);
int job_compare(struct worker *worker);
int job_store(struct worker *worker);
int job_libraries(struct worker *worker);
int job_processes(struct worker *worker);
int job_stack(struct worker *worker);
int job_crashes(struct worker *worker);
int job_resume(struct worker *worker);
int job_mirror(struct worker *worker);
int job_list_trees(struct worker *worker);
int job_clear_trees(struct worker *worker);
int job_download(struct worker *worker);
