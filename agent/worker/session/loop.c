#include "loop.h"

#include <sys/wait.h>

#include "base/io.h"
#include "worker/keeper.h"

#define PARTS_FOREACH(i, loop) for (size_t i = 0; i < (loop)->part_count; i++)

void loop_open(struct loop *loop, struct worker *worker) {
    *loop = (struct loop){.worker = worker, .signals = keeper_signals()};
}

void loop_add(struct loop *loop, const struct loop_part *part, void *owner) {
    loop->parts[loop->part_count].calls = part;
    loop->parts[loop->part_count++].owner = owner;
}

void loop_end(struct loop *loop, const char *reason) {
    if (!loop->end_reason)
        loop->end_reason = reason;
}

const char *loop_outside_cause(const struct loop *loop) {
    return loop->stop_reason   ? loop->stop_reason
           : loop->agent_gone  ? "debugger-left"
           : loop->told_to_end ? "stopped"
                               : NULL;
}

static void lose_agent(struct loop *loop) {
    loop->agent_gone = true;
    loop_end(loop, "stopped");
}

static void take_from_agent(struct loop *loop) {
    struct frame frame;
    int r = 0;
    while ((r = frame_take(&loop->worker->input, &frame)) > 0)
        if (frame.type == FRAME_CONNECT)
            loop->connected = true;
        else if (frame.type == FRAME_STOP)
            replace(&loop->stop_reason, xstrndup(frame.data, min_size(frame.length, 64)));
        else if (frame.type == FRAME_DATA)
            buffer_add(loop->from_client, frame.data, frame.length);
    if (r < 0)
        lose_agent(loop);
}

static void take_signals(struct loop *loop) {
    if (keeper_told_to_end(loop->signals)) {
        loop->told_to_end = true;
        loop_end(loop, "stopped");
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        PARTS_FOREACH(i, loop)
            loop->parts[i].calls->reaped(loop->parts[i].owner, pid, status);
}

void loop_pump(struct loop *loop, int64_t deadline) {
    enum { SIGNALS, AGENT, PARTS };
    struct pollfd fds[PARTS + LOOP_PARTS * PART_FDS];
    const char *reason_before = loop->end_reason;
    take_from_agent(loop);
    PARTS_FOREACH(i, loop) {
        int64_t wake = loop->parts[i].calls->advance(loop->parts[i].owner);
        deadline = wake < deadline ? wake : deadline;
    }
    if (buffer_send(&loop->to_agent, AGENT_FD) < 0) {
        buffer_clear(&loop->to_agent);
        lose_agent(loop);
    }
    if (loop->end_reason != reason_before)
        return;

    bool takes_frames = true;
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = (struct pollfd){.fd = -1};
    PARTS_FOREACH(i, loop)
        takes_frames &= loop->parts[i].calls->watch(loop->parts[i].owner, fds + PARTS + i * PART_FDS);
    short of_agent = poll_events(!loop->agent_gone && (takes_frames || loop->end_reason), &loop->to_agent);
    fds[SIGNALS] = (struct pollfd){loop->signals, POLLIN, 0};
    fds[AGENT] = (struct pollfd){of_agent || !loop->agent_gone ? AGENT_FD : -1, of_agent, 0};
    poll(fds, COUNT(fds), poll_timeout(deadline));

    PARTS_FOREACH(i, loop)
        loop->parts[i].calls->serve(loop->parts[i].owner, fds + PARTS + i * PART_FDS);
    if (fds[AGENT].revents & ~POLLOUT && buffer_read(&loop->worker->input, AGENT_FD) <= 0)
        lose_agent(loop);
    if (fds[SIGNALS].revents)
        take_signals(loop);
    take_from_agent(loop);
}

bool loop_goes_on(struct loop *loop, int64_t deadline) {
    if (!loop->end_reason)
        loop_pump(loop, deadline);
    return !loop->end_reason;
}
