#include "attach.h"

#include <string.h>

#include "base/capabilities.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"
#include "report/report.h"
#include "rules/rules.h"
#include "worker/attach/driver.h"

static bool is_same_file(const char *tree, const char *path, const char *other) {
    struct stat one;
    struct stat two;
    return path && rootfs_stat(tree, path, &one) == 0 && stat(other, &two) == 0 && one.st_ino == two.st_ino &&
           one.st_dev == two.st_dev;
}

bool attach_examine(struct session_job *job) {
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
    process_environment(pid, &environment);
    const char *seen_at = job->worker->place.target_root;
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
    job->facts = worker_facts(job->worker, subject);
    job->program_path = path_of_symlink(executable);
    job->folder = path_of_symlink(PATH("/proc/%d/cwd", pid));
    /* The file may have been replaced, or lie in a container or a chroot. The link itself still opens what the process
     * runs. */
    AUTO_FREE char *view = xformat("/proc/%d/root/", pid);
    if (!is_same_file(NULL, job->program_path, executable) || !is_same_file(view, job->program_path, executable))
        replace(&job->program_path, xstrdup(executable));
    job->program = program_probe(&(struct program_query){.path = job->program_path,
                                                         .cwd = "/",
                                                         .library_path = subject.library_path,
                                                         .sha256 = job->worker->asked->sha256});
    /* It runs, so it found its libraries. */
    strv_free(&job->program.missing);
    return true;
}

static bool admit_watchdog(struct session_job *job) {
    const struct worker *worker = job->worker;
    if (watchdog_is_hardware(job->target))
        return REFUSED("not-ready", NULL,
                       "Process %d feeds a hardware watchdog, so stopping it would reset the board. Start it without "
                       "the watchdog to debug it",
                       job->target);
    job->watchdog = watchdog_find(job->target);
    if (!job->watchdog.watched || worker->grant->advice.rights.capabilities & CAP(SYS_ADMIN))
        return true;
    /* A helper may have no part in the signs of life. */
    if (job->watchdog.watched != job->target && worker->asked->force) {
        job->watchdog.watched = 0;
        return true;
    }
    return REFUSED(
        worker->ceiling == PRIVILEGE_GROUPS ? "root-not-allowed" : "not-ready", NULL,
        "The service of process %d has a watchdog, so systemd would kill it at a breakpoint. %s Or switch the "
        "watchdog off: put 'WatchdogSec=0' under [Service] with 'systemctl edit', and restart the service",
        job->target, worker->place.no_watchdog);
}

bool attach_needs(const struct finding *finding) {
    AUTO_STRV struct strv ids = strv_of("debugger.server kernel.ptrace program.arch program.stale", " ");
    return strv_find(&ids, finding->check->id) >= 0;
}

/* What rules the GPU out whatever --force says, since trying would harm the process. */
static char *hard_obstacle(const struct session_job *job) {
    static const char *const checks[] = {"gpu.debug-access", "gpu.debug-node", "gpu.access", "debugger.tmpdir"};
    AUTO_STRV struct strv environment = {0};
    process_environment(job->target, &environment);
    if (streq(environment_get(&environment, "CUDA_DEBUGGER_SOFTWARE_PREEMPTION"), "1"))
        return xformat("Process %d runs with software preemption, which rules out attaching to its kernels. Start it "
                       "with 'jetson-debug run --software-preemption'",
                       job->target);
    /* Its back end would name threads by numbers that mean others to the server. */
    if (job->process.own_pid != job->target && driver_is_loaded(job->target))
        return xformat("Process %d uses CUDA in a container, so the debugger must go in too. That takes Docker or "
                       "Podman, no --privilege, and a token from 'jetson-debug pair --allow-root'",
                       job->target);
    if (driver_is_replaced(job->target))
        return xformat("libcuda has been replaced since process %d loaded it. Start the process again", job->target);
    for (size_t i = 0; i < COUNT(checks); i++) {
        const struct finding *finding = findings_get(&job->findings, checks[i]);
        if (finding && finding->state == STATE_FAIL)
            return xstrdup(finding->summary);
    }
    return NULL;
}

static char *likely_obstacle(const struct session_job *job) {
    if (rules_single_session(job->facts) && job->worker->asked->gpu_taken)
        return xformat("This GPU takes one debug session at a time, and has that of %s", job->worker->asked->gpu_taken);
    VEC_FOREACH(finding, job->findings)
        if (finding->state == STATE_FAIL && !attach_needs(finding) && !job->worker->asked->force)
            return xstrdup(finding->summary);
    return NULL;
}

bool attach_admit(struct session_job *job) {
    const struct worker *worker = job->worker;
    bool by_itself = job->asked->cpu_only == CHOICE_AUTO;
    /* Without the right to trace it nothing can be told of it, and that refusal comes first. */
    AUTO_FREE char *visible = path_of_symlink(PATH("/proc/%d/exe", job->target));
    if (visible && !admit_watchdog(job))
        return false;
    if (!(job->link.cpu_only = job->asked->cpu_only == CHOICE_YES))
        job->why_cpu_only = hard_obstacle(job);
    if (job->why_cpu_only && !by_itself && !worker->asked->force &&
        !(worker->why_root && worker->privilege < PRIVILEGE_ROOT)) {
        bool lacks_root = job->process.own_pid != job->target && worker->ceiling != PRIVILEGE_ROOT;
        return REFUSED(lacks_root ? "root-not-allowed" : "not-ready", report_checks(&job->findings), "%s",
                       job->why_cpu_only);
    }
    if (!job->why_cpu_only && by_itself)
        job->why_cpu_only = likely_obstacle(job);
    job->link.cpu_only |= job->why_cpu_only != NULL;
    return true;
}
