/* A session: judges the request, starts what it asks for, and serves it until it is over. */

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "report/report.h"
#include "rules/rules.h"
#include "session.h"
#include "wire/schema.h"
#include "worker/ending.h"
#include "worker/target/launch.h"

/* gdb and its server hand the program's name to a shell, and quote it only in part. */
static int make_alias(struct session_job *job) {
    if (is_word(job->program_path, "/-_.+,:@= ")) {
        job->alias = xstrdup(job->program_path);
        return 0;
    }
    job->alias = path_under(job->scratch.path, "program");
    return symlink(job->program_path, job->alias) < 0 ? -errno : 0;
}

static bool refuse_folder(int error) {
    return REFUSED(error == -ENOSPC ? "disk-full" : "not-ready", NULL,
                   "Cannot set up the session's temporary folder: %s", strerror(-error));
}

static bool prepare(struct session_job *job) {
    const struct worker *worker = job->worker;
    bool wants_desktop = json_get_flag(worker->request, "display") || json_get_text(worker->request, "display");
    AUTO_JSON json_t *desktop = wants_desktop ? launch_desktop(worker) : NULL;
    if (json_get_flag(worker->request, "display") && !desktop && worker->container)
        return REFUSED("not-ready", NULL,
                       "The container has no display. Start it with -e DISPLAY -v /tmp/.X11-unix:/tmp/.X11-unix");
    if (json_get_flag(worker->request, "display") && !desktop)
        return REFUSED("not-ready", NULL,
                       "%s is not logged in at the board's desktop, so there is no display to use. Log in there, or "
                       "run again with --no-display in place of --display",
                       worker->user);
    struct terminal *terminal = job->debugger == DEBUGGER_SERVER       ? &job->stream.terminal
                                : json_get_flag(worker->request, "mi") ? &job->stdio.aside
                                                                       : NULL;
    int r = terminal ? terminal_open(terminal, false) : 0;
    if (r < 0)
        return REFUSED("worker-failed", NULL, "Cannot make a terminal for the program: %s", strerror(-r));
    r = scratch_make(&job->scratch);
    if (r == 0 && job->debugger != DEBUGGER_SERVER)
        r = desk_open(&job->stdio.desk, job->scratch.path);
    if (r == 0 && job->debugger == DEBUGGER_NONE && !exec_prepare(job))
        return false;
    if (r == 0 && (r = make_alias(job)) == 0 && !job->target) {
        job->description = path_under(job->scratch.path, ".launch.json");
        r = launch_describe(worker, job->facts, desktop, terminal ? terminal->path : NULL, job->description);
    }
    return r == 0 || refuse_folder(r);
}

static bool begin(struct session_job *job) {
    int r = job->target ? server_prepare_attach(job) : 0;
    if (r < 0)
        return refuse_folder(r);
    if (job->debugger == DEBUGGER_SERVER)
        return job->target || (prepare(job) && server_launch(job));
    job->stream.stdio = &job->stdio;
    return prepare(job) && (job->debugger == DEBUGGER_NONE || board_gdb_start(job));
}

static int announce(struct session_job *job) {
    static const char *const privileges[] = PRIVILEGE_NAMES;
    const struct worker *worker = job->worker;
    const struct image *image = program_image(&job->program);
    AUTO_FREE char *why_root = job->tool && job->tool->needs == TOOL_NEEDS_ROOT
                                   ? xformat("%s needs it, for the GPU's counters", job->tool->name)
                                   : xstrdup(worker->why_root);
    json_t *ready = json_pack(
        "{sIsssososososososbsiso}", "uid", (json_int_t)geteuid(), "privilege",
        worker->container ? "container" : privileges[worker->privilege], "privilege_reason",
        json_text(worker->privilege == PRIVILEGE_ROOT && !worker->container ? why_root : NULL), "program",
        json_text(job->program_path), "cwd", json_text(job->folder), "interpreter", json_text(image->interpreter),
        "build_id", json_text(image->build_id), "release",
        json_version(job->facts->cuda.server ? job->facts->cuda.server->release : (struct version){0}, 2), "exclusive",
        rules_single_session(job->facts) && schema_debugs(worker->request) && !job->stream.cpu_only, "relay",
        RSP_RELAY_VERSION, "checks", report_checks(&job->findings));
    json_object_set_new(ready, "cpu_only", json_boolean(job->stream.cpu_only));
    json_set_text(ready, "cpu_only_reason", job->why_cpu_only);
    if (worker->container)
        json_object_set_new(ready, "container", report_container(job->facts->container));
    /* The agent takes the stream's data only after this, and the output only before it. */
    struct buffer *pending = &job->stream.to_agent;
    if (job->debugger == DEBUGGER_SERVER && write_all(AGENT_FD, pending->data, pending->length) == 0)
        buffer_clear(pending);
    return worker_send(FRAME_REPLY, ready);
}

static void finish(struct session_job *job) {
    struct stream *stream = &job->stream;
    AUTO_JSON json_t *end = ending_run(stream);
    bool cut_short = json_get_flag(end, "cut_short");
    bool exited = streq(stream->end_reason, CHILD_EXITED);
    AUTO_JSON json_t *outcome =
        json_pack("{sisO}", "exit_code", job->stdio.exit_code, "detail", json_object_get(end, "detail"));
    if (job->debugger == DEBUGGER_NONE && job->stdio.exit_code >= 0) {
        exec_describe_end(job, outcome);
        json_object_update(end, outcome);
    }
    exec_release_report(job);
    if (cut_short)
        json_set_text(outcome, "reason", ending_cause(stream));
    if (exited)
        json_set_text(end, "reason", job->debugger == DEBUGGER_NONE ? "program-exited" : "debugger-left");
    if (exited || (cut_short && job->stdio.exit_code >= 0 && !streq(ending_cause(stream), "debugger-left")))
        stdio_send_exit(&job->stdio, outcome);
    /* The tree stays ours while the host fetches from it. */
    if (exited && json_get_flag(job->worker->request, "hold"))
        ending_linger(stream);
    runs_leave(&job->hold);
    if (write_all(AGENT_FD, stream->to_agent.data, stream->to_agent.length) == 0)
        worker_send(FRAME_END, json_incref(end));
}

static void serve(struct session_job *job) {
    struct stream *stream = &job->stream;
    /* While this is held, the quota of single uploads leaves the program's folder alone. */
    AUTO_FREE char *folder = path_folder(job->program_path);
    AUTO_CLOSE int in_use = folder_lock(folder, LOCK_SH | LOCK_NB);
    announce(job);
    /* Nothing is stopped or run until there is someone to see it. */
    while ((job->target || stream->stdio) && !stream->connected && stream_turn(stream, NO_DEADLINE))
        continue;
    if (job->target && !stream->end_reason)
        server_attach(job);
    if (job->debugger == DEBUGGER_NONE && !stream->end_reason)
        exec_start(job);
    if (!stream->end_reason)
        desk_dismiss(&job->stdio.desk);
    while (stream_turn(stream, NO_DEADLINE))
        continue;
    finish(job);
}

int job_debug(struct worker *worker) {
    struct session_job job = {.worker = worker,
                              .debugger = schema_debugger(worker->request),
                              .tool = tool_named(json_get_text(worker->request, "tool")),
                              .target = (pid_t)json_get_number(worker->request, "pid"),
                              .report_lock = -1};
    stream_init(&job.stream, worker);
    bool admitted = session_examine(&job) && session_admit(&job);
    stream_open(&job.stream);
    stdio_init(&job.stdio, &job.stream.to_agent);
    if (admitted && begin(&job))
        serve(&job);
    remains_clear(worker->remains, &job.stream.fifos, NULL);
    stdio_close(&job.stdio);
    stream_close(&job.stream);
    scratch_remove(&job.scratch);
    scratch_remove(&job.server_scratch);
    runs_leave(&job.hold);
    exec_release_report(&job);
    findings_free(&job.findings);
    program_free(&job.program);
    facts_free(job.facts);
    char *texts[] = {job.program_path, job.folder, job.server, job.description,
                     job.alias,        job.gdb,    job.report, job.why_cpu_only};
    for (size_t i = 0; i < COUNT(texts); i++)
        free(texts[i]);
    identity_free(&job.process.identity);
    return 0;
}
