#include "admission.h"

#include <errno.h>

#include "attach.h"
#include "base/path.h"
#include "base/text.h"
#include "command.h"
#include "report/report.h"
#include "rules/rules.h"

static bool examine_program(struct session_job *job) {
    const struct worker *worker = job->worker;
    const char *input = job->asked->input;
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
    if (!command_resolve(worker, job->facts, true, &job->launch, &job->program))
        return false;
    job->program_path = xstrdup(job->launch.command.items[0]);
    return true;
}

static bool examine(struct session_job *job) {
    if (!store_enter(job->worker, &job->hold))
        return false;
    cleanup_hand_over(job->worker->cleanup, job->worker, job->target || job->asked->unit ? NULL : job->asked->tree);
    if (!job->target && !job->asked->program)
        job->facts = worker_facts(job->worker, worker_subject(job->worker));
    return job->target ? attach_examine(job) : !job->asked->program || examine_program(job);
}

bool session_admit(struct session_job *job) {
    const struct worker *worker = job->worker;
    bool force = job->asked->force;
    if (!examine(job))
        return false;
    rules_board(job->facts, &job->findings);
    /* A process that we may not look into is refused for that, below or by the kind. Its program is not at fault. */
    if (job->target ? program_image(&job->program)->state != IMAGE_UNREADABLE : job->asked->program != NULL)
        rules_program(job->facts, &job->program, &job->findings);
    if (job->target && !attach_admit(job))
        return false;
    const struct finding *failure = NULL;
    VEC_FOREACH(finding, job->findings)
        if (finding->state == STATE_FAIL && job->kind->needs(job, finding) &&
            /* A service's own variables may lead to its libraries. */
            !(job->asked->unit && streq(finding->check->id, "program.libraries")) &&
            (!failure || streq(finding->check->id, "program.stale")))
            failure = finding;

    if (worker->why_root && worker->privilege < PRIVILEGE_ROOT && !force && description_debugs(job->asked)) {
        if (worker->ceiling == PRIVILEGE_USER)
            return REFUSED("not-ready", report_checks(&job->findings),
                           "This session needs root: %s. Use '--privilege auto', with a token from 'jetson-debug pair "
                           "--allow-root'",
                           worker->why_root);
        return REFUSED("root-not-allowed", report_checks(&job->findings),
                       "This session needs root (%s), and the token does not allow it. Make one that does with "
                       "'sudo jetson-debug token create %s --allow-root', or pair with --allow-root",
                       worker->why_root, QUOTED(worker->user));
    }
    if (worker->privilege >= PRIVILEGE_ROOT && worker->asked->listen && !worker->config.listen_root)
        return REFUSED("root-not-allowed", NULL,
                       "A root session may not use \"listen\", because that stream is open to whoever shares "
                       "your address. Use the upgrade stream, or set 'listen-root = yes' in agent.conf");
    if (failure && !force)
        return REFUSED(streq(failure->check->id, "program.stale") ? "stale-program" : "not-ready",
                       report_checks(&job->findings), "%s", failure->summary);
    return true;
}
