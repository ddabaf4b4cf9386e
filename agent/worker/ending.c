#include "ending.h"

#include <poll.h>
#include <signal.h>

#include "base/io.h"
#include "base/text.h"

enum {
    HANG_UP_MS = 2000, /* for gdb to quit, and for a terminal's last writers */
    MOMENT_MS = 500,   /* for what a program leaves to finish by itself */
    LOOK_MS = 10,
    STOPPED_LOOKS = 10,
};

static void pump(void *stream, int64_t deadline) {
    stream_pump(stream, deadline);
}

const char *ending_cause(const struct stream *stream) {
    return stream->stop_reason   ? stream->stop_reason
           : stream->agent_gone  ? "debugger-left"
           : stream->told_to_end ? "stopped"
                                 : NULL;
}

static void await_child(struct stream *stream, int milliseconds) {
    for (int64_t deadline = now_ms() + milliseconds; stream->stdio->exit_code < 0 && now_ms() < deadline;)
        stream_pump(stream, deadline);
}

/* A lost client is a hang-up, as through ssh. Being told to stop is SIGTERM. */
static void stop_program(struct stream *stream) {
    pid_t group = stream->stdio->child;
    kill(-group, streq(ending_cause(stream), "debugger-left") ? SIGHUP : SIGTERM);
    kill(-group, SIGCONT);
    await_child(stream, GRACE_MS);
    if (stream->stdio->exit_code < 0 && kill(-group, SIGKILL) == 0)
        await_child(stream, MOMENT_MS);
}

/* As through ssh, a pipe is read until its last writer closes it, and a terminal only for a moment. */
static void await_last_writers(struct stream *stream, const struct pastime *pastime) {
    static const char notice[] = "jetson-debug: the program has ended, but a process that it started still has its "
                                 "output open. Ctrl-C ends that\n";
    struct stdio *stdio = stream->stdio;
    int64_t deadline = now_ms() + HANG_UP_MS;
    stdio_release_terminal(stdio);
    while (!ending_cause(stream) && !stdio->interrupted && stdio_has_writers(stdio, now_ms() < deadline)) {
        bool early = now_ms() < deadline;
        stream_pump(stream, early ? deadline : NO_DEADLINE);
        if (early && now_ms() >= deadline && stdio->error_is_terminal && stdio_has_writers(stdio, false))
            stdio_say(stdio, notice, strlen(notice));
    }
    descendants_await(MOMENT_MS, pastime);
}

static bool any_runs(const pid_list *pids, bool *alive) {
    bool runs = *alive = false;
    VEC_FOREACH(pid, *pids) {
        AUTO_PROCESS struct process process = {0};
        bool is_there = process_read(*pid, &process) && process.state != 'Z';
        *alive |= is_there;
        runs |= is_there && process.state != 't';
    }
    return runs;
}

/* Our debuggers pass SIGHUP on without stopping. A program that stands at a breakpoint is not set running for it. */
static bool hang_up_on_debugged(struct stream *stream) {
    AUTO_VEC pid_list traced = descendants_traced();
    bool alive = false;
    if (!any_runs(&traced, &alive))
        return false;
    VEC_FOREACH(pid, traced)
        kill(*pid, SIGHUP);
    int64_t deadline = now_ms() + GRACE_MS;
    for (int stopped = 0; alive && stopped < STOPPED_LOOKS && now_ms() < deadline;) {
        for (int64_t look = now_ms() + LOOK_MS; now_ms() < look;)
            stream_pump(stream, look);
        stopped = any_runs(&traced, &alive) ? 0 : stopped + 1;
    }
    return true;
}

/* True if that cut a program short. */
static bool end_launched(struct stream *stream, const struct pastime *pastime) {
    const struct remains *remains = stream->worker->remains;
    bool child_lives = remains->child && stream->stdio->exit_code < 0;
    if (remains->child && !remains->child_debugs) {
        if (child_lives)
            stop_program(stream);
        else
            await_last_writers(stream, pastime);
        return child_lives;
    }
    bool signalled = (child_lives || (remains->server && !stream->server_gone)) && hang_up_on_debugged(stream);
    if (child_lives && stream->stdio->exit_code < 0 && kill(remains->child, SIGHUP) == 0)
        await_child(stream, HANG_UP_MS);
    return signalled || child_lives;
}

json_t *ending_run(struct stream *stream) {
    struct remains *remains = stream->worker->remains;
    const struct tracker *tracker = &remains->ledger.tracker;
    const struct pastime pastime = {pump, stream};
    bool server_ended = streq(stream->end_reason, "server-exited");
    bool cut_short = !remains->ledger.target && end_launched(stream, &pastime);
    if (server_ended && !stream->detail)
        stream_explain_server(stream);
    /* Half a packet would swallow the first of those that detach. */
    buffer_send(&stream->to_server, remains->our_end);
    stream->server_gone = true;
    remains_clear(remains, &stream->fifos, &pastime);
    stream_drain(stream);
    if (stream->stdio)
        stdio_drain(stream->stdio);
    bool failed = server_ended && !tracker->exited;
    return json_pack("{sssososb}", "reason", server_ended && !failed ? "program-exited" : stream->end_reason,
                     "exit_code", tracker->exited ? json_integer(tracker->exit_code) : json_null(), "detail",
                     json_text(failed ? stream->detail : NULL), "cut_short", cut_short);
}

void ending_linger(struct stream *stream) {
    while (!ending_cause(stream))
        stream_pump(stream, NO_DEADLINE);
}
