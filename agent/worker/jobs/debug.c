/* A debug session: judges the request, then starts the server. */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/scratch.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/tree.h"
#include "report/report.h"
#include "rules/rules.h"
#include "worker/stream.h"
#include "worker/target/driver.h"
#include "worker/target/launch.h"
#include "worker/target/rights.h"

struct debug_job {
    struct worker *worker;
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
#define REFUSED(...) (worker_refuse(__VA_ARGS__), false)

static bool is_same_file(const char *tree, const char *path, const char *other) {
    struct stat one;
    struct stat two;
    return path && tree_stat(tree, path, &one) == 0 && stat(other, &two) == 0 && one.st_ino == two.st_ino &&
           one.st_dev == two.st_dev;
}

static bool examine_target(struct debug_job *debug) {
    pid_t pid = debug->target;
    bool exists = process_read(pid, &debug->process);
    const struct process target = debug->process;
    const struct identity identity = target.identity;
    if (!exists || target.state == 'Z' || target.leader != pid)
        return REFUSED("not-found", NULL, "There is no process %d. 'jetson-debug attach NAME' finds one by its name",
                       pid);
    if (target.tracer)
        return REFUSED("busy", NULL,
                       "Process %d is already being debugged, by process %d. Detach that debugger; if it is a session "
                       "of yours, 'jetson-debug sessions' lists it",
                       pid, target.tracer);

    AUTO_STRV struct strv environment = {0};
    AUTO_FREE char *executable = xformat("/proc/%d/exe", pid);
    AUTO_FREE char *folder = xformat("/proc/%d/cwd", pid);
    process_environment(pid, &environment);
    if (streq(environment_get(&environment, "CUDA_DEBUGGER_SOFTWARE_PREEMPTION"), "1") &&
        !json_get_flag(debug->worker->request, "force"))
        return REFUSED("not-ready", NULL,
                       "Process %d runs with software preemption, which rules out attaching. Start it with "
                       "'jetson-debug run --software-preemption'",
                       pid);
    /* The debugger's back end runs inside the target, so its groups and its TMPDIR count, not ours. */
    struct subject subject = {.user = xstrdup(debug->worker->user),
                              .identity = identity_with(&identity, NULL),
                              .process = pid,
                              .view = driver_is_loaded(pid) ? xformat("/proc/%d/root", pid) : NULL,
                              .tmpdir = xstrdup(environment_get(&environment, "TMPDIR")),
                              .library_path = xstrdup(environment_get(&environment, "LD_LIBRARY_PATH"))};
    AUTO_ACCOUNT struct account owner = {0};
    if (identity.uid != debug->worker->account.identity.uid && account_find(NULL, NULL, identity.uid, &owner))
        replace(&subject.user, TAKE(owner.name));
    subject.granted = identity_with(owner.home ? &owner.identity : &debug->worker->account.identity, NULL).groups;
    debug->facts = worker_facts(debug->worker, subject);
    debug->program_path = path_of_symlink(executable);
    debug->folder = path_of_symlink(folder);
    /* The file may have been replaced, or lie in a container or a chroot. The link itself still opens what the process
     * runs. */
    AUTO_FREE char *view = xformat("/proc/%d/root/", pid);
    if (!is_same_file(NULL, debug->program_path, executable) || !is_same_file(view, debug->program_path, executable))
        replace(&debug->program_path, xstrdup(executable));
    debug->program = program_probe(&(struct program_query){.path = debug->program_path,
                                                           .cwd = "/",
                                                           .library_path = subject.library_path,
                                                           .sha256 = json_get_text(debug->worker->request, "sha256")});
    /* It runs, so it found its libraries. */
    strv_free(&debug->program.missing);
    return true;
}

static bool examine_program(struct debug_job *debug) {
    const struct worker *worker = debug->worker;
    const char *input = json_get_text(worker->request, "stdin");
    struct stat status;
    debug->program_path = xstrdup(json_get_text(worker->request, "program"));
    debug->folder = xstrdup(launch_folder(worker));
    if (stat(debug->folder, &status) < 0 || access(debug->folder, X_OK) < 0 || !S_ISDIR(status.st_mode))
        return REFUSED("not-ready", NULL, "Cannot start in %s: %s. Name another folder with --cwd", debug->folder,
                       strerror(stat(debug->folder, &status) < 0 ? errno
                                : S_ISDIR(status.st_mode)        ? EACCES
                                                                 : ENOTDIR));
    if (input && access(input, R_OK) < 0)
        return REFUSED("not-ready", NULL, "Cannot read %s for standard input: %s. Send a file with --stdin", input,
                       strerror(errno));
    debug->facts = worker_facts(worker, worker_subject(worker));
    AUTO_FREE char *library_path = launch_library_path(worker, debug->facts);
    debug->program = program_probe(&(struct program_query){.path = debug->program_path,
                                                           .cwd = debug->folder,
                                                           .library_path = library_path,
                                                           .launching = true,
                                                           .sha256 = json_get_text(worker->request, "sha256")});
    return true;
}

static bool admit(struct debug_job *debug) {
    const struct worker *worker = debug->worker;
    const struct server_facts *server = debug->facts->cuda.server;
    bool force = json_get_flag(worker->request, "force");
    rules_board(debug->facts, &debug->findings);
    rules_program(debug->facts, &debug->program, &debug->findings);
    const struct finding *failure = NULL;
    VEC_FOREACH(finding, debug->findings)
        if (finding->state == STATE_FAIL && (!failure || streq(finding->check->id, "program.stale")))
            failure = finding;

    if (worker->why_root && worker->privilege != PRIVILEGE_ROOT && !force) {
        AUTO_FREE char *user = shell_quote(worker->user);
        if (worker->ceiling == PRIVILEGE_USER)
            return REFUSED("not-ready", report_checks(&debug->findings),
                           "This session needs root: %s. Use '--privilege auto', with a token from 'jetson-debug pair "
                           "--allow-root'",
                           worker->why_root);
        return REFUSED("root-not-allowed", report_checks(&debug->findings),
                       "This session needs root (%s), and the token does not allow it. Make one that does with "
                       "'sudo jetson-debug token create %s --allow-root', or pair with --allow-root",
                       worker->why_root, user);
    }
    if (worker->privilege == PRIVILEGE_ROOT && json_get_flag(worker->request, "listen") && !worker->config.listen_root)
        return REFUSED("root-not-allowed", NULL,
                       "A root session may not use \"listen\", because that stream is open to whoever shares "
                       "your address. Use the upgrade stream, or set 'listen-root = yes' in agent.conf");
    if (failure && !force)
        return REFUSED(streq(failure->check->id, "program.stale") ? "stale-program" : "not-ready",
                       report_checks(&debug->findings), "%s", failure->summary);
    if (!server || server->state == SERVER_MISSING || tree_locate(worker->tree, server->path, &debug->server) < 0)
        return REFUSED("not-ready", report_checks(&debug->findings),
                       "cuda-gdbserver is missing. 'jetson-debug status' names its package");
    return true;
}

static bool launch(struct debug_job *debug) {
    const struct worker *worker = debug->worker;
    AUTO_JSON json_t *desktop = json_get_flag(worker->request, "display") ? launch_desktop(worker) : NULL;
    if (json_get_flag(worker->request, "display") && !desktop)
        return REFUSED("not-ready", NULL,
                       "%s is not logged in at the board's desktop, so there is no display to use. Log in there, or "
                       "run again without --display",
                       worker->user);
    int r = terminal_open(&debug->stream.terminal);
    if (r < 0)
        return REFUSED("worker-failed", NULL, "Cannot make a terminal for the program: %s", strerror(-r));
    r = scratch_make(&debug->scratch);
    AUTO_FREE char *description = r < 0 ? NULL : path_under(debug->scratch.path, ".launch.json");
    if (description)
        r = launch_describe(worker, debug->facts, desktop, debug->stream.terminal.path, description);
    if (r < 0)
        return REFUSED(r == -ENOSPC ? "disk-full" : "not-ready", NULL,
                       "Cannot set up the session's temporary folder: %s", strerror(-r));

    /* The server hands its wrapper to a shell unquoted. This name of ours needs no quotes, and survives an upgrade. */
    AUTO_FREE char *self = xformat("/proc/%d/exe", getpid());
    STRV_ADD_ALL(&debug->argv, debug->server, "--once", "--wrapper", self, LAUNCH_COMMAND, description, "--", "-",
                 debug->program_path);
    launch_login_environment(worker, debug->facts, debug->scratch.path, &debug->environment);
    struct spawn how = {.argv = debug->argv.items, .env = debug->environment.items, .cwd = debug->folder, .fds[3] = -1};
    return stream_start_server(&debug->stream, how, 0) ||
           REFUSED(
               "not-ready", NULL,
               "cuda-gdbserver could not start the program: %s. 'jetson-debug status --prove' tries the board for real",
               debug->stream.detail);
}

/* Opening a process's memory takes the same permission as tracing it, and disturbs nothing. */
static bool may_attach(const struct debug_job *debug) {
    AUTO_FREE char *path = xformat("/proc/%d/mem", debug->target);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory >= 0 ||
           REFUSED("not-ready", report_checks(&debug->findings),
                   "Cannot attach to process %d: %s. Try '--privilege root'", debug->target, strerror(errno));
}

/* The target's TMPDIR, by a path that leads there for us. That through /proc goes when the target does. */
static char *shared_tmpdir(const struct debug_job *debug) {
    const char *tmpdir = debug->facts->system.tmpdir.path;
    AUTO_FREE char *theirs = NULL;
    struct stat seen;
    struct stat ours;
    /* Where it has no use of its folder, the session was forced, and CPU code can still be debugged. */
    if (findings_get(&debug->findings, "debugger.tmpdir")->state == STATE_FAIL)
        return xstrdup(access(tmpdir, W_OK) == 0 ? tmpdir : "/tmp");
    bool differs = tree_locate(debug->facts->subject.view, tmpdir, &theirs) == 0 && stat(theirs, &seen) == 0 &&
                   (stat(tmpdir, &ours) < 0 || ours.st_dev != seen.st_dev || ours.st_ino != seen.st_ino);
    return differs ? TAKE(theirs) : xstrdup(tmpdir);
}

static void attach(struct debug_job *debug) {
    struct remains *remains = debug->worker->remains;
    AUTO_FREE char *tmpdir = shared_tmpdir(debug);
    AUTO_FREE char *parent = path_under(tmpdir, "cuda-dbg");
    bool hands_over = geteuid() == 0 && debug->process.identity.uid != 0;
    /* The server's access() drops its capabilities, and so may be refused that path. A descriptor needs none. */
    AUTO_CLOSE int handle = after_prefix(tmpdir, "/proc/") ? open(tmpdir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    remains->own_litter_parent = access(parent, F_OK) < 0;
    remains->litter_owner = hands_over ? debug->process.identity.uid : geteuid();
    remains->ledger.native = program_image(&debug->program)->wide;
    remains->ledger.major = (uint32_t)debug->facts->cuda.server->protocol.major;
    STRV_ADD_ALL(&debug->argv, debug->server, "--once", "--attach", "-");
    strv_format(&debug->argv, "%d", debug->target);
    launch_login_environment(debug->worker, debug->facts, handle < 0 ? tmpdir : "/proc/self/fd/3", &debug->environment);
    stream_start_server(&debug->stream,
                        (struct spawn){.argv = debug->argv.items,
                                       .env = debug->environment.items,
                                       .cwd = "/",
                                       .fds[3] = handle,
                                       .prepare = hands_over ? rights_of_target : NULL,
                                       .context = &debug->process},
                        debug->target);
    if (remains->server)
        snprintf(remains->litter, sizeof remains->litter, "%s/%d", parent, remains->server);
}

static int announce(struct debug_job *debug) {
    static const char *const privileges[] = PRIVILEGE_NAMES;
    const struct worker *worker = debug->worker;
    struct buffer *pending = &debug->stream.to_agent;
    json_t *ready = json_pack(
        "{sIsssososososbsiso}", "uid", (json_int_t)geteuid(), "privilege", privileges[worker->privilege],
        "privilege_reason", json_text(worker->privilege == PRIVILEGE_ROOT ? worker->why_root : NULL), "program",
        json_text(debug->program_path), "cwd", json_text(debug->folder), "interpreter",
        json_text(program_image(&debug->program)->interpreter), "exclusive", rules_single_session(debug->facts),
        "relay", RSP_RELAY_VERSION, "checks", report_checks(&debug->findings));
    write_all(AGENT_FD, pending->data, pending->length);
    buffer_clear(pending);
    return worker_send(FRAME_REPLY, ready);
}

static void serve(struct debug_job *debug) {
    /* While this is held, the upload quota leaves the program's folder alone. */
    AUTO_FREE char *folder = path_folder(debug->program_path);
    AUTO_CLOSE int in_use = folder_lock(folder, LOCK_SH | LOCK_NB);
    announce(debug);
    /* A process is stopped only once there is a debugger to stop it for. */
    while (debug->target && !debug->stream.connected && stream_turn(&debug->stream, NO_DEADLINE))
        continue;
    if (debug->target && !debug->stream.end_reason)
        attach(debug);
    while (stream_turn(&debug->stream, NO_DEADLINE))
        continue;
    stream_finish(&debug->stream);
}

int job_debug(struct worker *worker) {
    struct debug_job debug = {.worker = worker, .target = (pid_t)json_get_number(worker->request, "pid")};
    bool admitted = (debug.target ? examine_target(&debug) : examine_program(&debug)) && admit(&debug);
    stream_open(&debug.stream, worker);
    if (admitted && (debug.target ? may_attach(&debug) : launch(&debug)))
        serve(&debug);
    remains_clear(worker->remains, &debug.stream.fifos);

    stream_close(&debug.stream);
    scratch_remove(&debug.scratch);
    strv_free(&debug.argv);
    strv_free(&debug.environment);
    findings_free(&debug.findings);
    program_free(&debug.program);
    facts_free(debug.facts);
    free(debug.program_path);
    free(debug.folder);
    free(debug.server);
    identity_free(&debug.process.identity);
    return 0;
}
