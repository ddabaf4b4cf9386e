#include "doorman.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/spawn.h"
#include "worker/keeper.h"
#include "worker/worker.h"

/* A paused container holds its job up for good. That clears up by itself once it runs again. */
enum { BACKLOG = 256 * 1024, LOOK_MS = 250, STOP_MS = 200, PATIENCE_MS = 2 * ENDING_MS - 2000 };

struct doorman {
    const struct container *container;
    int inside;
    struct buffer to_job, from_job, to_agent;
    bool replied, concluded;
    bool job_gone;
    int64_t deadline;
};

static void dismiss(struct doorman *doorman) {
    if (doorman->deadline != NO_DEADLINE)
        return;
    buffer_send(&doorman->to_job, doorman->inside);
    buffer_clear(&doorman->to_job);
    shutdown(doorman->inside, SHUT_WR);
    doorman->deadline = now_ms() + PATIENCE_MS;
}

/* Whole frames only, so that one of ours can follow however the job ends. */
static void take_from_job(struct doorman *doorman) {
    struct frame frame;
    int r = 0;
    doorman->job_gone = buffer_read(&doorman->from_job, doorman->inside) <= 0;
    while ((r = frame_take(&doorman->from_job, &frame)) > 0) {
        bool concludes = frame.type == FRAME_END || frame.type == FRAME_PROBLEM || frame.type == FRAME_DONE;
        if (concludes && !container_runs(doorman->container))
            continue;
        doorman->concluded |= concludes;
        doorman->replied |= frame.type == FRAME_REPLY;
        frame_add(&doorman->to_agent, frame.type, frame.data, frame.length);
    }
    if (r < 0) {
        buffer_clear(&doorman->from_job);
        dismiss(doorman);
    }
}

static void turn(struct doorman *doorman, int signals) {
    enum { SIGNALS, AGENT, JOB };
    if (buffer_send(&doorman->to_job, doorman->inside) < 0)
        buffer_clear(&doorman->to_job);
    if (buffer_send(&doorman->to_agent, AGENT_FD) < 0) {
        buffer_clear(&doorman->to_agent);
        dismiss(doorman);
    }
    bool listens = doorman->deadline == NO_DEADLINE;
    short of_agent = (short)((listens ? POLLRDHUP | (doorman->to_job.length < BACKLOG ? POLLIN : 0) : 0) |
                             (doorman->to_agent.length ? POLLOUT : 0));
    short of_job = (short)((doorman->to_agent.length < BACKLOG ? POLLIN : 0) | (doorman->to_job.length ? POLLOUT : 0));
    struct pollfd fds[] = {
        {signals, POLLIN, 0}, {of_agent ? AGENT_FD : -1, of_agent, 0}, {of_job ? doorman->inside : -1, of_job, 0}};
    poll(fds, COUNT(fds), LOOK_MS);
    if (fds[JOB].revents & ~POLLOUT)
        take_from_job(doorman);
    /* A container that shares the board's pids takes nobody with it. */
    if ((listens && fds[AGENT].revents & ~POLLOUT && buffer_read(&doorman->to_job, AGENT_FD) <= 0) ||
        (fds[SIGNALS].revents && keeper_told_to_end(signals)) || !container_runs(doorman->container))
        dismiss(doorman);
}

static void tell_of_stop(const struct doorman *doorman) {
    AUTO_FREE char *detail = xformat("Container %s has stopped", doorman->container->facts.name);
    if (doorman->replied)
        worker_send(FRAME_END, json_pack("{ssss}", "reason", "container-stopped", "detail", detail));
    else
        worker_refuse("no-container", NULL, "%s", detail);
}

void doorman_serve(const struct container *container, const struct view *view, int inside, pid_t usher) {
    struct doorman doorman = {.container = container, .inside = inside, .deadline = NO_DEADLINE};
    int signals = keeper_signals();
    while (!doorman.job_gone && now_ms() < doorman.deadline)
        turn(&doorman, signals);
    write_all(AGENT_FD, doorman.to_agent.data, doorman.to_agent.length);
    /* A keeper that was killed may have left processes behind, and ours do not belong to our unit there. */
    bool killed = doorman.job_gone && spawn_wait(usher) != 0;
    if (killed)
        view_clear(view);
    for (int64_t deadline = now_ms() + STOP_MS; killed && container_runs(container) && now_ms() < deadline;)
        usleep(1000);
    if (!doorman.concluded && !container_runs(container))
        tell_of_stop(&doorman);
    shutdown(AGENT_FD, SHUT_RDWR);
    _exit(0);
}
