/* A debug session: judges the request, then starts the server. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/scratch.h"
#include "base/text.h"
#include "launch.h"
#include "probe/process.h"
#include "probe/tree.h"
#include "report/report.h"
#include "rules/rules.h"
#include "stream.h"
#include "target/driver.h"
#include "target/rights.h"

struct session {
    struct job *job;
    pid_t target; /* 0 for a launch */
    struct process process;
    struct facts *facts;
    struct program_facts program;
    struct findings findings;
    char *program_path, *folder, *server;
    struct scratch scratch;
    struct strv argv, environment;
    struct stream stream;
};

/* Each step of the way in returns true to go on. One that stops has said why. */
#define REFUSED(...) (job_refuse(__VA_ARGS__), false)

static bool examine_target(struct session *session) {
    pid_t pid = session->target;
    bool exists = process_read(pid, &session->process);
    const struct process target = session->process;
    const struct identity identity = target.identity;
    if (!exists || target.state == 'Z' || target.leader != pid)
        return REFUSED("not-found", NULL, "There is no process %d", pid);
    if (target.tracer)
        return REFUSED("busy", NULL, "Process %d is already being debugged, by process %d", pid, target.tracer);

    AUTO_STRV struct strv environment = {0};
    AUTO_FREE char *executable = xformat("/proc/%d/exe", pid);
    AUTO_FREE char *folder = xformat("/proc/%d/cwd", pid);
    process_environment(pid, &environment);
    if (streq(environment_get(&environment, "CUDA_DEBUGGER_SOFTWARE_PREEMPTION"), "1") &&
        !json_get_flag(session->job->request, "force"))
        return REFUSED("not-ready", NULL, "Process %d runs with software preemption, which rules out attaching", pid);
    /* The debugger's back end runs inside the target, so its groups and its TMPDIR count, not ours. */
    struct subject subject = {.user = xstrdup(session->job->user),
                              .identity = identity_with(&identity, NULL),
                              .process = pid,
                              .view = driver_is_loaded(pid) ? xformat("/proc/%d/root", pid) : NULL,
                              .tmpdir = xstrdup(environment_get(&environment, "TMPDIR")),
                              .library_path = xstrdup(environment_get(&environment, "LD_LIBRARY_PATH"))};
    AUTO_ACCOUNT struct account owner = {0};
    if (identity.uid != session->job->account.identity.uid && account_find(NULL, NULL, identity.uid, &owner))
        replace(&subject.user, TAKE(owner.name));
    session->facts = job_facts(session->job, subject);
    session->program_path = path_of_link(executable);
    session->folder = path_of_link(folder);
    /* The file may have been replaced, or lie in a container. The link itself still opens what the process runs. */
    struct stat named;
    struct stat running;
    if (!session->program_path || stat(session->program_path, &named) < 0 || stat(executable, &running) < 0 ||
        named.st_ino != running.st_ino || named.st_dev != running.st_dev)
        replace(&session->program_path, xstrdup(executable));
    session->program = program_probe(&(struct program_query){.path = session->program_path,
                                                             .cwd = "/",
                                                             .library_path = subject.library_path,
                                                             .sha256 = json_get_text(session->job->request, "sha256")});
    /* It runs, so it found its libraries. */
    strv_free(&session->program.missing);
    return true;
}

static bool examine_program(struct session *session) {
    const struct job *job = session->job;
    const char *input = json_get_text(job->request, "stdin");
    struct stat status;
    session->program_path = xstrdup(json_get_text(job->request, "program"));
    session->folder = xstrdup(launch_folder(job));
    if (stat(session->folder, &status) < 0 || access(session->folder, X_OK) < 0 || !S_ISDIR(status.st_mode))
        return REFUSED("not-ready", NULL, "Cannot start in %s: %s", session->folder,
                       strerror(stat(session->folder, &status) < 0 ? errno
                                : S_ISDIR(status.st_mode)          ? EACCES
                                                                   : ENOTDIR));
    if (input && access(input, R_OK) < 0)
        return REFUSED("not-ready", NULL, "Cannot read %s for standard input: %s", input, strerror(errno));
    session->facts = job_facts(job, job_subject(job));
    AUTO_FREE char *library_path = launch_library_path(job, session->facts);
    session->program = program_probe(&(struct program_query){.path = session->program_path,
                                                             .cwd = session->folder,
                                                             .library_path = library_path,
                                                             .launching = true,
                                                             .sha256 = json_get_text(job->request, "sha256")});
    return true;
}

static bool admit(struct session *session) {
    const struct job *job = session->job;
    const struct server_facts *server = session->facts->cuda.server;
    bool force = json_get_flag(job->request, "force");
    rules_board(session->facts, &session->findings);
    rules_program(session->facts, &session->program, &session->findings);
    const struct finding *failure = NULL;
    VEC_FOREACH(finding, session->findings)
        if (finding->state == STATE_FAIL && (!failure || streq(finding->check->id, "program.stale")))
            failure = finding;

    if (job->why_root && job->privilege != PRIVILEGE_ROOT && !force) {
        AUTO_FREE char *user = shell_quote(job->user);
        if (job->ceiling == PRIVILEGE_USER)
            return REFUSED("not-ready", report_checks(&session->findings), "This session needs root: %s",
                           job->why_root);
        return REFUSED("root-not-allowed", report_checks(&session->findings),
                       "This session needs root (%s), and the token does not allow it. Make one that does with "
                       "'sudo jetson-debug token create %s --allow-root', or pair with --allow-root",
                       job->why_root, user);
    }
    if (job->privilege == PRIVILEGE_ROOT && json_get_flag(job->request, "listen") && !job->config.listen_root)
        return REFUSED("root-not-allowed", NULL,
                       "A root session may not use \"listen\", because that stream is open to whoever shares "
                       "your address. Use the upgrade stream, or set 'listen-root = yes' in agent.conf");
    if (failure && !force)
        return REFUSED(streq(failure->check->id, "program.stale") ? "stale-program" : "not-ready",
                       report_checks(&session->findings), "%s", failure->summary);
    if (!server || server->state == SERVER_MISSING || tree_locate(job->root, server->path, &session->server) < 0)
        return REFUSED("not-ready", report_checks(&session->findings), "cuda-gdbserver is missing");
    return true;
}

static bool launch(struct session *session) {
    const struct job *job = session->job;
    AUTO_JSON json_t *desktop = json_get_flag(job->request, "display") ? launch_desktop(job) : NULL;
    if (json_get_flag(job->request, "display") && !desktop)
        return REFUSED("not-ready", NULL, "%s is not logged in at the board's desktop, so there is no display to use",
                       job->user);
    int r = terminal_open(&session->stream.terminal);
    if (r < 0)
        return REFUSED("worker-failed", NULL, "Cannot make a terminal for the program: %s", strerror(-r));
    r = scratch_make(&session->scratch);
    AUTO_FREE char *description = r < 0 ? NULL : path_under(session->scratch.path, ".launch.json");
    if (description)
        r = launch_describe(job, session->facts, desktop, session->stream.terminal.path, description);
    if (r < 0)
        return REFUSED(r == -ENOSPC ? "disk-full" : "not-ready", NULL,
                       "Cannot set up the session's temporary folder: %s", strerror(-r));

    /* The server hands its wrapper to a shell unquoted. This name of ours needs no quotes, and survives an upgrade. */
    AUTO_FREE char *self = xformat("/proc/%d/exe", getpid());
    STRV_ADD_ALL(&session->argv, session->server, "--once", "--wrapper", self, LAUNCH_COMMAND, description, "--", "-",
                 session->program_path);
    launch_login_environment(job, session->facts, session->scratch.path, &session->environment);
    struct spawn how = {
        .argv = session->argv.items, .env = session->environment.items, .cwd = session->folder, .fds[3] = -1};
    return stream_start_server(&session->stream, how, 0) ||
           REFUSED("not-ready", NULL, "cuda-gdbserver could not start the program: %s", session->stream.detail);
}

/* Opening a process's memory takes the same permission as tracing it, and disturbs nothing. */
static bool may_attach(const struct session *session) {
    AUTO_FREE char *path = xformat("/proc/%d/mem", session->target);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory >= 0 || REFUSED("not-ready", report_checks(&session->findings), "Cannot attach to process %d: %s",
                                  session->target, strerror(errno));
}

/* The target's TMPDIR, by a path that leads there for us. That through /proc goes when the target does. */
static char *shared_tmpdir(const struct session *session) {
    const char *tmpdir = session->facts->system.tmpdir.path;
    AUTO_FREE char *theirs = NULL;
    struct stat seen;
    struct stat ours;
    /* Where it has no use of its folder, the session was forced, and CPU code can still be debugged. */
    if (findings_get(&session->findings, "debugger.tmpdir")->state == STATE_FAIL)
        return xstrdup(access(tmpdir, W_OK) == 0 ? tmpdir : "/tmp");
    bool differs = tree_locate(session->facts->subject.view, tmpdir, &theirs) == 0 && stat(theirs, &seen) == 0 &&
                   (stat(tmpdir, &ours) < 0 || ours.st_dev != seen.st_dev || ours.st_ino != seen.st_ino);
    return differs ? TAKE(theirs) : xstrdup(tmpdir);
}

static void attach(struct session *session) {
    struct remains *remains = session->job->remains;
    AUTO_FREE char *tmpdir = shared_tmpdir(session);
    AUTO_FREE char *parent = path_under(tmpdir, "cuda-dbg");
    bool hands_over = geteuid() == 0 && session->process.identity.uid != 0;
    /* The server's access() drops its capabilities, and so may be refused that path. A descriptor needs none. */
    AUTO_CLOSE int handle = after_prefix(tmpdir, "/proc/") ? open(tmpdir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    remains->own_litter_parent = access(parent, F_OK) < 0;
    remains->litter_owner = hands_over ? session->process.identity.uid : geteuid();
    remains->ledger.native = program_image(&session->program)->wide;
    remains->ledger.major = (uint32_t)session->facts->cuda.server->protocol.major;
    STRV_ADD_ALL(&session->argv, session->server, "--once", "--attach", "-");
    strv_format(&session->argv, "%d", session->target);
    launch_login_environment(session->job, session->facts, handle < 0 ? tmpdir : "/proc/self/fd/3",
                             &session->environment);
    stream_start_server(&session->stream,
                        (struct spawn){.argv = session->argv.items,
                                       .env = session->environment.items,
                                       .cwd = "/",
                                       .fds[3] = handle,
                                       .prepare = hands_over ? rights_of_target : NULL,
                                       .context = &session->process},
                        session->target);
    if (remains->server)
        snprintf(remains->litter, sizeof remains->litter, "%s/%d", parent, remains->server);
}

static int announce(struct session *session) {
    static const char *const privileges[] = PRIVILEGE_NAMES;
    const struct job *job = session->job;
    struct buffer *pending = &session->stream.to_agent;
    json_t *ready = json_pack(
        "{sIsssososososbsiso}", "uid", (json_int_t)geteuid(), "privilege", privileges[job->privilege],
        "privilege_reason", json_text(job->privilege == PRIVILEGE_ROOT ? job->why_root : NULL), "program",
        json_text(session->program_path), "cwd", json_text(session->folder), "interpreter",
        json_text(program_image(&session->program)->interpreter), "exclusive", rules_single_session(session->facts),
        "relay", RSP_RELAY_VERSION, "checks", report_checks(&session->findings));
    write_all(AGENT_FD, pending->data, pending->length);
    buffer_clear(pending);
    return job_send(FRAME_REPLY, ready);
}

static void serve(struct session *session) {
    /* While this is held, the upload quota leaves the program's folder alone. */
    AUTO_FREE char *folder = path_folder(session->program_path);
    AUTO_CLOSE int in_use = folder_lock(folder, LOCK_SH | LOCK_NB);
    announce(session);
    /* A process is stopped only once there is a debugger to stop it for. */
    while (session->target && !session->stream.connected && stream_turn(&session->stream, NO_DEADLINE))
        continue;
    if (session->target && !session->stream.end_reason)
        attach(session);
    while (stream_turn(&session->stream, NO_DEADLINE))
        continue;
    stream_finish(&session->stream);
}

int job_debug(struct job *job) {
    struct session session = {.job = job, .target = (pid_t)json_get_number(job->request, "pid")};
    bool admitted = (session.target ? examine_target(&session) : examine_program(&session)) && admit(&session);
    stream_open(&session.stream, job);
    if (admitted && (session.target ? may_attach(&session) : launch(&session)))
        serve(&session);
    remains_clear(job->remains, &session.stream.fifos);

    stream_close(&session.stream);
    scratch_remove(&session.scratch);
    strv_free(&session.argv);
    strv_free(&session.environment);
    findings_free(&session.findings);
    program_free(&session.program);
    facts_free(session.facts);
    free(session.program_path);
    free(session.folder);
    free(session.server);
    identity_free(&session.process.identity);
    return 0;
}
