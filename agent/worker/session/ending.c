#include "ending.h"

#include <signal.h>

#include "base/io.h"
#include "base/text.h"
#include "server_process.h"

enum {
    HANG_UP_MS = 2000, /* for gdb to quit, and for a terminal's last writers */
    MOMENT_MS = 500,   /* for what a program leaves to finish by itself */
    LOOK_MS = 10,
    STOPPED_LOOKS = 10,
};

enum { LAUNCHER_MS = 1000 };

static void pump(void *loop, int64_t deadline) {
    loop_pump(loop, deadline);
}

static void await_child(struct stdio *stdio, int milliseconds) {
    for (int64_t deadline = now_ms() + milliseconds; stdio->exit_code < 0 && now_ms() < deadline;)
        loop_pump(stdio->loop, deadline);
}

/* A lost client is a hang-up, as through ssh. Being told to stop is SIGTERM. */
static void stop_program(struct stdio *stdio) {
    pid_t group = stdio->child;
    kill(-group, streq(loop_outside_cause(stdio->loop), "debugger-left") ? SIGHUP : SIGTERM);
    kill(-group, SIGCONT);
    await_child(stdio, GRACE_MS);
    if (stdio->exit_code < 0 && kill(-group, SIGKILL) == 0)
        await_child(stdio, MOMENT_MS);
}

/* As through ssh, a pipe is read until its last writer closes it, and a terminal only for a moment. */
static void await_last_writers(struct stdio *stdio) {
    static const char notice[] = "jetson-debug: the program has ended, but a process that it started still has its "
                                 "output open. Ctrl-C ends that\n";
    int64_t deadline = now_ms() + HANG_UP_MS;
    stdio_release_terminal(stdio);
    while (!loop_outside_cause(stdio->loop) && !stdio->interrupted && stdio_has_writers(stdio, now_ms() < deadline)) {
        bool early = now_ms() < deadline;
        loop_pump(stdio->loop, early ? deadline : NO_DEADLINE);
        if (early && now_ms() >= deadline && stdio->error_is_terminal && stdio_has_writers(stdio, false))
            stdio_say(stdio, notice, strlen(notice));
    }
    descendants_await(MOMENT_MS, &(struct pastime){pump, stdio->loop});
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
static bool hang_up_on_debugged(struct loop *loop) {
    AUTO_VEC pid_list traced = descendants_traced();
    bool alive = false;
    if (!any_runs(&traced, &alive))
        return false;
    VEC_FOREACH(pid, traced)
        kill(*pid, SIGHUP);
    int64_t deadline = now_ms() + GRACE_MS;
    for (int stopped = 0; alive && stopped < STOPPED_LOOKS && now_ms() < deadline;) {
        for (int64_t look = now_ms() + LOOK_MS; now_ms() < look;)
            loop_pump(loop, look);
        stopped = any_runs(&traced, &alive) ? 0 : stopped + 1;
    }
    return true;
}

bool ending_stop_program(struct session_job *job) {
    struct stdio *stdio = &job->stdio;
    if (stdio->child && stdio->exit_code < 0)
        stop_program(stdio);
    else if (stdio->child)
        await_last_writers(stdio);
    /* It may be gone already, if the whole unit was signalled at once. */
    return stdio->child && !streq(job->loop.end_reason, CHILD_EXITED);
}

bool ending_stop_debugged(struct session_job *job) {
    struct stdio *gdb = &job->stdio;
    /* It may have something to say of its child's end. */
    for (int64_t deadline = now_ms() + LAUNCHER_MS; job->launcher && job->link.cleanup->ledger.tracker.exited &&
                                                    kill(job->launcher, 0) == 0 && now_ms() < deadline;)
        loop_pump(&job->loop, deadline);
    bool gdb_lives = gdb->child && gdb->exit_code < 0;
    bool signalled = (gdb_lives || (job->link.cleanup->server && !job->link.gone)) && hang_up_on_debugged(&job->loop);
    if (gdb_lives && gdb->exit_code < 0 && kill(gdb->child, SIGHUP) == 0)
        await_child(gdb, HANG_UP_MS);
    return signalled || gdb_lives;
}

json_t *ending_clear_up(struct session_job *job, bool cut_short) {
    struct server_link *link = &job->link;
    const struct tracker *tracker = &link->cleanup->ledger.tracker;
    bool server_ended = streq(job->loop.end_reason, "server-exited");
    if (server_ended && !link->detail)
        server_explain_end(link);
    /* Half a packet would swallow the first of those that detach. */
    buffer_send(&link->to_server, link->cleanup->our_end);
    link->gone = true;
    cleanup_run(link->cleanup, &link->fifos, &(struct pastime){pump, &job->loop});
    link_drain(link);
    link_release_output(link);
    stdio_drain(&job->stdio);
    link_give_advice(link);
    bool failed = server_ended && !tracker->exited;
    return json_pack("{sssososb}", "reason", server_ended && !failed ? "program-exited" : job->loop.end_reason,
                     "exit_code", tracker->exited ? json_integer(tracker->exit_code) : json_null(), "detail",
                     json_text(failed ? link->detail : NULL), "cut_short", cut_short);
}

void ending_tell_host(struct session_job *job, json_t *end, json_t *outcome, bool cut_short, const char *reason) {
    struct loop *loop = &job->loop;
    bool exited = streq(loop->end_reason, CHILD_EXITED);
    AUTO_JSON json_t *message =
        json_pack("{sisO}", "exit_code", job->stdio.exit_code, "detail", json_object_get(end, "detail"));
    json_object_update(message, outcome);
    if (cut_short)
        json_set_text(message, "reason", loop_outside_cause(loop));
    if (exited)
        json_set_text(end, "reason", reason);
    if (exited || (cut_short && job->stdio.exit_code >= 0 && !streq(loop_outside_cause(loop), "debugger-left")))
        stdio_send_exit(&job->stdio, message);
    /* The tree stays ours while the host fetches from it. */
    while (exited && job->asked->hold && !loop_outside_cause(loop))
        loop_pump(loop, NO_DEADLINE);
}
