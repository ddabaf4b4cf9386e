#include "forwarder.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/io.h"
#include "worker/keeper.h"
#include "worker/worker.h"

/* A paused container holds its job up for good. That clears up by itself once it runs again. */
enum { BACKLOG = 256 * 1024, LOOK_MS = 250, STOP_MS = 200, PATIENCE_MS = 2 * ENDING_MS - 2000 };

struct forwarder {
    int statm;
    bool of_session;
    struct buffer to_job, from_agent, from_job, to_agent;
    bool replied, concluded;
    bool job_gone;
    int64_t deadline;
};

/* A process gives up its memory before the kernel kills the others of its container. */
static bool container_runs(const struct forwarder *forwarder) {
    char size = '0';
    return pread(forwarder->statm, &size, 1, 0) == 1 && size != '0';
}

static void dismiss(struct forwarder *forwarder) {
    if (forwarder->deadline != NO_DEADLINE)
        return;
    buffer_send(&forwarder->to_job, JOB_FD);
    buffer_clear(&forwarder->to_job);
    shutdown(JOB_FD, SHUT_WR);
    forwarder->deadline = now_ms() + PATIENCE_MS;
}

/* Whole frames only, so that one of ours can follow. */
static void take_from_agent(struct forwarder *forwarder) {
    struct frame frame;
    int r = 0;
    while ((r = frame_take(&forwarder->from_agent, &frame)) > 0)
        frame_add(&forwarder->to_job, frame.type, frame.data, frame.length);
    if (r < 0)
        dismiss(forwarder);
}

/* The same here, however the job ends. */
static void take_from_job(struct forwarder *forwarder) {
    struct frame frame;
    int r = 0;
    forwarder->job_gone = buffer_read(&forwarder->from_job, JOB_FD) <= 0;
    while ((r = frame_take(&forwarder->from_job, &frame)) > 0) {
        bool concludes = frame.type == FRAME_END || frame.type == FRAME_PROBLEM || frame.type == FRAME_DONE ||
                         frame.type == FRAME_DENIED || (frame.type == FRAME_REPLY && !forwarder->of_session);
        if (concludes && !container_runs(forwarder))
            continue;
        forwarder->concluded |= concludes;
        forwarder->replied |= frame.type == FRAME_REPLY;
        frame_add(&forwarder->to_agent, frame.type, frame.data, frame.length);
    }
    if (r < 0) {
        buffer_clear(&forwarder->from_job);
        dismiss(forwarder);
    }
}

static void turn(struct forwarder *forwarder, int signals) {
    enum { SIGNALS, AGENT, JOB };
    if (forwarder->deadline == NO_DEADLINE)
        take_from_agent(forwarder);
    if (buffer_send(&forwarder->to_job, JOB_FD) < 0)
        buffer_clear(&forwarder->to_job);
    if (buffer_send(&forwarder->to_agent, AGENT_FD) < 0) {
        buffer_clear(&forwarder->to_agent);
        dismiss(forwarder);
    }
    bool listens = forwarder->deadline == NO_DEADLINE;
    short of_agent = (short)((listens ? POLLRDHUP | (forwarder->to_job.length < BACKLOG ? POLLIN : 0) : 0) |
                             (forwarder->to_agent.length ? POLLOUT : 0));
    short of_job =
        (short)((forwarder->to_agent.length < BACKLOG ? POLLIN : 0) | (forwarder->to_job.length ? POLLOUT : 0));
    struct pollfd fds[] = {
        {signals, POLLIN, 0}, {of_agent ? AGENT_FD : -1, of_agent, 0}, {of_job ? JOB_FD : -1, of_job, 0}};
    poll(fds, COUNT(fds), LOOK_MS);
    if (fds[JOB].revents & ~POLLOUT)
        take_from_job(forwarder);
    bool told = fds[SIGNALS].revents && keeper_told_to_end(signals);
    /* Without a reason, the job would take our leaving for a lost host. */
    if (told && listens && forwarder->of_session)
        frame_add(&forwarder->to_job, FRAME_STOP, "stopped", strlen("stopped"));
    /* If the container shares the board's pids, its end does not kill the job, so we look for that end. */
    if ((listens && fds[AGENT].revents & ~POLLOUT && buffer_read(&forwarder->from_agent, AGENT_FD) <= 0) || told ||
        !container_runs(forwarder))
        dismiss(forwarder);
}

void forwarder_serve(struct worker *worker, const char *name, int statm, struct buffer first) {
    uint32_t kind = worker->grant->request.kind;
    struct forwarder forwarder = {statm, kind == JOB_DEBUG || kind == JOB_RUN, first, worker->input,
                                  .deadline = NO_DEADLINE};
    worker->input = (struct buffer){0};
    int signals = keeper_signals();
    while (!forwarder.job_gone && now_ms() < forwarder.deadline)
        turn(&forwarder, signals);
    write_all(AGENT_FD, forwarder.to_agent.data, forwarder.to_agent.length);
    for (int64_t until = now_ms() + STOP_MS; !forwarder.concluded && container_runs(&forwarder) && now_ms() < until;)
        usleep(1000);
    bool stopped = !forwarder.concluded && !container_runs(&forwarder);
    char *detail = xformat("Container %s has stopped", name);
    if (stopped && forwarder.replied)
        worker_send(FRAME_END, json_pack("{ssss}", "reason", "container-stopped", "detail", detail));
    else if (stopped)
        worker_refuse("no-container", NULL, "%s", detail);
    _exit(!forwarder.job_gone);
}
