/* A job is one worker doing one thing for one token. It tells its owner by callbacks, and knows nothing else of it. A
 * worker runs as the token's account, so nothing that it sends is trusted. */
#pragma once

#include <sys/queue.h>

#include "base/json.h"
#include "daemon/setup.h"
#include "loop/channel.h"
#include "wire/frame.h"
#include "wire/schema.h"

/* Why something was refused, for a person to read. There is none while the code is null. */
struct problem {
    char *code, *detail;
    json_t *checks;
};

struct credentials {
    const char *secret; /* null without a valid token */
    struct token token;
};

struct jobs {
    const struct setup *setup;
    LIST_HEAD(, job) all;
    int spare; /* a connection to a broker that has started already, while the timer is on */
    struct watch spare_timer;
};

/* All but the last may be null, and only the last may free the job. */
struct job_events {
    /* The worker's reply, of a job that goes on after it. Without this, the reply is the job's result. */
    void (*started)(void *owner, const json_t *reply);
    void (*data)(void *owner, const char *data, size_t length);
    void (*output)(void *owner, const char *data, size_t length);
    /* After each event that leaves the job alive, when a queue may have room again. */
    void (*moved)(void *owner);
    void (*ended)(void *owner);
};

struct job {
    LIST_ENTRY(job) entry;
    struct token token;
    const struct job_events *events;
    void *owner;
    enum { JOB_STARTING, JOB_RUNNING, JOB_ENDING, JOB_ENDED } state;
    json_t *result; /* may be null */
    struct problem problem;
    bool timed_out;
    struct channel channel;
    struct watch timer;
};

/* These always give a job. One that cannot start ends soon, with a problem. */
struct job *job_start(struct jobs *jobs, const struct credentials *credentials, enum job_kind kind,
                      const struct job_description *asked, const struct job_events *events, void *owner);
/* For a job that goes on from an earlier agent. Takes the connection. */
struct job *job_adopt(struct jobs *jobs, const struct token *token, int fd, const struct job_events *events,
                      void *owner);
/* Starts a broker for a job that is about to be asked for, while we wait for the link. */
void jobs_expect(void *owner);
void jobs_drop_spare(void *jobs);
/* A report only reads the board, so it needs neither a token nor the broker. */
struct job *job_start_report(struct jobs *jobs, const struct credentials *credentials, const struct job_events *events,
                             void *owner);
/* The worker ends by itself when its connection closes. Takes null. */
void job_free(struct job *job);

void job_send(struct job *job, enum frame_type type, const char *data, size_t length);
/* Whether the worker has so much to read that no more should be sent. */
bool job_is_behind(const struct job *job);
void job_pause(struct job *job, bool paused);
/* Tells the worker to clear up. The job ends once it has. */
void job_end(struct job *job);
/* Ends the job soon, with this problem. */
void job_fail(struct job *job, const char *code, const char *format, ...) PRINTF(3);
/* The same, for a worker that did what this says. */
void job_blame_worker(struct job *job, const char *what);
/* A copy of the checks in a worker's message that are well formed. */
json_t *job_checks(const json_t *message);
