/* A session's one loop. It serves the agent and the signals itself, and all else through the parts that were added. */
#pragma once

#include <poll.h>

#include "worker/worker.h"

enum { LOOP_PARTS = 3, PART_FDS = 5, BACKLOG = 256 * 1024 };

struct loop_part {
    /* Does what needs no waiting. Returns when it is to be called again at the latest. */
    int64_t (*advance)(void *owner);
    /* Fills in what to wait for. False while it has so much to do that the agent's frames must wait. */
    bool (*watch)(void *owner, struct pollfd fds[PART_FDS]);
    void (*serve)(void *owner, const struct pollfd fds[PART_FDS]);
    /* Any child of the job has ended. */
    void (*reaped)(void *owner, pid_t pid, int status);
};

struct loop {
    struct worker *worker;
    int signals;
    struct buffer to_agent;
    struct buffer *from_client; /* where the stream's data goes */
    const char *end_reason;     /* null while the session lasts */
    char *stop_reason;          /* the agent's, if it gave one */
    bool connected, agent_gone, told_to_end;
    struct {
        const struct loop_part *calls;
        void *owner;
    } parts[LOOP_PARTS];
    size_t part_count;
};

/* From now on the signals that end a job end the session in good order. */
void loop_open(struct loop *loop, struct worker *worker);
/* The parts are served in the order in which they were added. */
void loop_add(struct loop *loop, const struct loop_part *part, void *owner);

/* Waits for something to happen, and deals with it. It goes on carrying output after the session is over. */
void loop_pump(struct loop *loop, int64_t deadline);
/* The same while the session lasts. False once it is over. */
bool loop_goes_on(struct loop *loop, int64_t deadline);
/* The first reason stands. */
void loop_end(struct loop *loop, const char *reason);
/* Why the session was ended from outside, or null if it was not. */
const char *loop_outside_cause(const struct loop *loop);

/* For poll(). The buffer may be null. */
static inline short poll_events(bool readable, const struct buffer *pending) {
    return (short)((readable ? POLLIN : 0) | (pending && pending->length ? POLLOUT : 0));
}
