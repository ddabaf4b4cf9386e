/* One job: what the broker granted, what the client asked, and the connection to the agent. */
#pragma once

#include <unistd.h>

#include "base/config.h"
#include "base/json.h"
#include "probe/facts.h"
#include "wire/frame.h"
#include "wire/job.h"

enum { AGENT_FD = STDIN_FILENO };

struct remains;

struct job {
    const char *user;
    const char *root; /* the simulated board, or null */
    enum privilege privilege, ceiling;
    const char *why_root;
    struct config config;
    struct account account; /* the token's, also when the job runs as root */
    json_t *request;
    struct buffer input; /* from the agent, not yet taken */
    struct remains *remains;
};

/* Waits for the next frame. False when the agent has gone. */
bool job_read(struct job *job, struct frame *frame);
/* These take the JSON, and return the job's exit code. */
int job_send(enum frame_type type, json_t *value);
int job_refuse(const char *code, json_t *checks, const char *format, ...) PRINTF(3);

/* The subject of a session with this job's token. */
struct subject job_subject(const struct job *job);
/* The board's facts, with the toolkit that the request names. Takes over the subject. */
struct facts *job_facts(const struct job *job, struct subject subject);

int job_debug(struct job *job);
int job_prove(struct job *job);
int job_inspect(struct job *job);
int job_status(struct job *job);
int job_compare(struct job *job);
int job_store(struct job *job);
int job_libraries(struct job *job);
int job_processes(struct job *job);
