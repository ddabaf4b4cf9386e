/* Whether a session may start. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/tree.h"
#include "report/report.h"
#include "rules/rules.h"
#include "session.h"
#include "wire/schema.h"
#include "worker/target/command.h"
#include "worker/target/launch.h"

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
    return job->target ? attach_examine(job) : examine_program(job);
}

/* A program that merely runs says for itself what it lacks on the board, unless it cannot start at all. */
static bool counts(const struct session_job *job, const struct finding *finding) {
    const char *id = finding->check->id;
    if (job->debugger != DEBUGGER_NONE)
        return !job->stream.cpu_only || attach_needs(finding);
    return after_prefix(id, "program.") || (job->tool && job->tool->needs == TOOL_DEBUGS &&
                                            (after_prefix(id, "gpu.") || after_prefix(id, "container.")));
}

bool session_admit(struct session_job *job) {
    const struct worker *worker = job->worker;
    const struct server_facts *server = job->facts->cuda.server;
    bool force = json_get_flag(worker->request, "force");
    rules_board(job->facts, &job->findings);
    rules_program(job->facts, &job->program, &job->findings);
    if (job->target && !attach_admit(job))
        return false;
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
    /* Opening a process's memory takes the same permission as tracing it, and disturbs nothing. */
    AUTO_FREE char *path = xformat("/proc/%d/mem", job->target);
    AUTO_CLOSE int memory = job->target ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return !job->target || memory >= 0 ||
           REFUSED("not-ready", report_checks(&job->findings),
                   "Cannot attach to process %d: %s. Try '--privilege root'", job->target, strerror(errno));
}
