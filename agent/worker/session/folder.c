#include "folder.h"

#include <errno.h>

#include "base/path.h"
#include "base/text.h"
#include "worker/attach/rights.h"

bool session_check_folder(int error) {
    return error == 0 || REFUSED(error == -ENOSPC ? "disk-full" : "not-ready", NULL,
                                 "Cannot set up the session's temporary folder: %s", strerror(-error));
}

/* gdb and its server hand the program's name to a shell, and quote it only in part. */
static int make_alias(struct session_job *job) {
    if (is_word(job->program_path, "/-_.+,:@= ")) {
        replace(&job->alias, xstrdup(job->program_path));
        return 0;
    }
    replace(&job->alias, path_under(job->scratch.path, "program"));
    unlink(job->alias);
    return symlink(job->program_path, job->alias) < 0 ? -errno : 0;
}

bool session_make_folder(struct session_job *job) {
    return (job->scratch.path || session_check_folder(hidden_scratch_make(&job->scratch))) &&
           session_check_folder(make_alias(job));
}

bool session_open_terminal(struct terminal *terminal) {
    int r = terminal_open(terminal, false);
    return r == 0 || REFUSED("worker-failed", NULL, "Cannot make a terminal for the program: %s", strerror(-r));
}

bool session_describe_launch(struct session_job *job, const struct launch_files *files) {
    const struct worker *worker = job->worker;
    AUTO_JSON json_t *desktop = job->asked->display ? launch_desktop(worker) : NULL;
    if (job->asked->display == CHOICE_YES && !desktop)
        return REFUSED("not-ready", NULL, "%s", worker->place.no_display);
    job->launch_file = path_under(job->scratch.path, ".launch.json");
    return session_check_folder(launch_describe(worker, job->facts, &job->launch, desktop, files, job->launch_file));
}
