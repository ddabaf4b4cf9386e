/* Whether a session may start. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/tree.h"
#include "report/report.h"
#include "rules/rules.h"
#include "session.h"
#include "wire/schema.h"
#include "worker/target/command.h"
#include "worker/target/driver.h"
#include "worker/target/launch.h"

static bool is_same_file(const char *tree, const char *path, const char *other) {
    struct stat one;
    struct stat two;
    return path && tree_stat(tree, path, &one) == 0 && stat(other, &two) == 0 && one.st_ino == two.st_ino &&
           one.st_dev == two.st_dev;
}

static bool examine_target(struct session_job *job) {
    pid_t pid = job->target;
    bool exists = process_read(pid, &job->process);
    const struct process target = job->process;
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
        !json_get_flag(job->worker->request, "force"))
        return REFUSED("not-ready", NULL,
                       "Process %d runs with software preemption, which rules out attaching. Start it with "
                       "'jetson-debug run --software-preemption'",
                       pid);
    /* Its back end would name threads by numbers that mean others to the server. */
    if (target.own_pid != pid && driver_is_loaded(pid) && !json_get_flag(job->worker->request, "force"))
        return REFUSED(
            job->worker->ceiling == PRIVILEGE_ROOT ? "not-ready" : "root-not-allowed", NULL,
            "Process %d uses CUDA in a container, so the debugger must go in too. That takes Docker or Podman, no "
            "--privilege, and a token from 'jetson-debug pair --allow-root'",
            pid);
    const char *seen_at = job->worker->container ? job->worker->container->seen_at : NULL;
    /* The debugger's back end runs inside the target, so its groups and its TMPDIR count, not ours. */
    struct subject subject = {.user = xstrdup(job->worker->user),
                              .identity = identity_with(&identity, NULL),
                              .process = pid,
                              .view = seen_at || driver_is_loaded(pid) ? xformat("/proc/%d/root", pid) : NULL,
                              .tmpdir = xstrdup(environment_get(&environment, "TMPDIR")),
                              .library_path = xstrdup(environment_get(&environment, "LD_LIBRARY_PATH"))};
    AUTO_ACCOUNT struct account owner = {0};
    if (identity.uid != job->worker->account.identity.uid && account_find(NULL, NULL, identity.uid, &owner))
        replace(&subject.user, TAKE(owner.name));
    subject.granted = identity_with(owner.home ? &owner.identity : &job->worker->account.identity, NULL).groups;
    job->facts = worker_facts(job->worker, subject);
    job->program_path = path_of_symlink(executable);
    job->folder = path_of_symlink(folder);
    /* The file may have been replaced, or lie in a container or a chroot. The link itself still opens what the process
     * runs. */
    AUTO_FREE char *view = xformat("/proc/%d/root/", pid);
    if (!is_same_file(NULL, job->program_path, executable) || !is_same_file(view, job->program_path, executable))
        replace(&job->program_path, xstrdup(executable));
    job->program = program_probe(&(struct program_query){.path = job->program_path,
                                                         .cwd = "/",
                                                         .library_path = subject.library_path,
                                                         .sha256 = json_get_text(job->worker->request, "sha256")});
    /* It runs, so it found its libraries. */
    strv_free(&job->program.missing);
    return true;
}

static bool examine_program(struct session_job *job) {
    const struct worker *worker = job->worker;
    const char *input = json_get_text(worker->request, "stdin");
    struct stat status;
    job->folder = xstrdup(launch_folder(worker));
    if (stat(job->folder, &status) < 0 || access(job->folder, X_OK) < 0 || !S_ISDIR(status.st_mode))
        return REFUSED("not-ready", NULL, "Cannot start in %s: %s. Name another folder with --cwd", job->folder,
                       strerror(stat(job->folder, &status) < 0 ? errno
                                : S_ISDIR(status.st_mode)      ? EACCES
                                                               : ENOTDIR));
    if (input && access(input, R_OK) < 0)
        return REFUSED("not-ready", NULL, "Cannot read %s for standard input: %s. Send a file with --stdin", input,
                       strerror(errno));
    job->facts = worker_facts(worker, worker_subject(worker));
    if (!command_resolve(worker, job->facts, true, &job->program))
        return false;
    job->program_path = xstrdup(json_get_text(worker->request, "program"));
    return true;
}

bool session_examine(struct session_job *job) {
    if (!store_enter(job->worker, &job->hold))
        return false;
    remains_hand_over(job->worker->remains, job->worker, json_get_text(job->worker->request, "tree"));
    return job->target ? examine_target(job) : examine_program(job);
}

/* Opening a process's memory takes the same permission as tracing it, and disturbs nothing. */
static bool may_attach(const struct session_job *job) {
    AUTO_FREE char *path = xformat("/proc/%d/mem", job->target);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory >= 0 ||
           REFUSED("not-ready", report_checks(&job->findings),
                   "Cannot attach to process %d: %s. Try '--privilege root'", job->target, strerror(errno));
}

/* A program that merely runs says for itself what it lacks on the board, unless it cannot start at all. */
static bool counts(const struct session_job *job, const struct finding *finding) {
    const char *id = finding->check->id;
    if (job->debugger != DEBUGGER_NONE)
        return true;
    return after_prefix(id, "program.") || (job->tool && job->tool->needs == TOOL_DEBUGS &&
                                            (after_prefix(id, "gpu.") || after_prefix(id, "container.")));
}

bool session_admit(struct session_job *job) {
    const struct worker *worker = job->worker;
    const struct server_facts *server = job->facts->cuda.server;
    bool force = json_get_flag(worker->request, "force");
    rules_board(job->facts, &job->findings);
    rules_program(job->facts, &job->program, &job->findings);
    const struct finding *failure = NULL;
    VEC_FOREACH(finding, job->findings)
        if (finding->state == STATE_FAIL && counts(job, finding) &&
            (!failure || streq(finding->check->id, "program.stale")))
            failure = finding;

    if (worker->why_root && worker->privilege != PRIVILEGE_ROOT && !force && schema_debugs(worker->request)) {
        AUTO_FREE char *user = shell_quote(worker->user);
        if (worker->ceiling == PRIVILEGE_USER)
            return REFUSED("not-ready", report_checks(&job->findings),
                           "This session needs root: %s. Use '--privilege auto', with a token from 'jetson-debug pair "
                           "--allow-root'",
                           worker->why_root);
        return REFUSED("root-not-allowed", report_checks(&job->findings),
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
                       report_checks(&job->findings), "%s", failure->summary);
    if (job->debugger == DEBUGGER_NONE)
        return true;
    if (job->facts->container && !job->facts->container->has_shell && !job->target)
        return REFUSED("not-ready", report_checks(&job->findings),
                       "The image has no /bin/sh, which a debugger needs to start a program");
    if (!server || server->state == SERVER_MISSING || tree_locate(worker->tree, server->path, &job->server) < 0)
        return REFUSED("not-ready", report_checks(&job->findings),
                       "cuda-gdbserver is missing. 'jetson-debug status' names its package");
    return !job->target || may_attach(job);
}
