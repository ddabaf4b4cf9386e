#include "held.h"

#include <errno.h>
#include <sys/wait.h>

#include "attach.h"
#include "base/io.h"
#include "base/path.h"
#include "base/self.h"
#include "base/spawn.h"
#include "base/text.h"
#include "folder.h"
#include "rules/rules.h"
#include "worker/attach/rights.h"
#include "worker/start/lookout.h"

static pid_t start_launcher(struct session_job *job) {
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv environment = {0};
    int output = job->link.terminal.slave;
    int status = 0;
    if (!session_make_folder(job) ||
        !session_describe_launch(job, &(struct launch_files){{job->asked->input}, .stops_first = true}))
        return 0;
    launch_login_environment(job->worker, job->facts, job->scratch.path, &environment);
    self_add_command(&argv);
    STRV_ADD_ALL(&argv, LAUNCH_COMMAND, job->launch_file, job->program_path);
    pid_t pid = spawn(&(struct spawn){.argv = argv.items,
                                      .env = environment.items,
                                      .cwd = job->folder,
                                      .fds = {-1, output, output, -1},
                                      .own_session = true});
    if (pid > 0 && waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status))
        return job->launcher = pid;
    worker_refuse("not-ready", NULL, "Cannot start %s%s", job->program_path, BRIEF(held_last_words(job)));
    return 0;
}

static int read_output(void *link) {
    link_drain(link);
    return link_has_room(link) ? ((struct server_link *)link)->terminal.master : -1;
}

char *held_last_words(struct session_job *job) {
    enum { SHOWN = 1500, JOURNAL_US = 300 * 1000 };
    const struct buffer *early = &job->link.early_output;
    if (job->asked->unit)
        usleep(JOURNAL_US);
    link_drain(&job->link);
    AUTO_STRV struct strv lines = strv_of(buffer_text(early) + early->length - min_size(early->length, SHOWN), "\r\n");
    AUTO_FREE char *joined = strv_join(&lines, " | ");
    return lines.count ? xformat(". Its last lines: %s", joined) : xstrdup("");
}

static bool refuse(struct session_job *job, const struct lookout *lookout) {
    const char *starter = job->asked->unit ? job->asked->unit : basename(job->asked->program);
    const char *name = lookout->name ? lookout->name : "its program";
    AUTO_FREE char *seen = strv_join(&lookout->seen, ", ");
    AUTO_FREE char *words = held_last_words(job);
    AUTO_FREE char *how = lookout->outcome == LOOKOUT_ALL_ENDED ? xformat("ended with code %d, and", lookout->exit_code)
                                                                : xformat("ran for %d s, and", LOOKOUT_SECONDS);
    if (lookout->outcome == LOOKOUT_FAILED)
        return REFUSED("not-ready", NULL, "Cannot hold %s at its start: %s", name,
                       lookout->error == ENOEXEC ? "it is not a 64-bit program" : strerror(lookout->error));
    return REFUSED("not-found", NULL, "%s %s did not start %s%s%s%s", starter, how, name, *seen ? ". It ran " : "",
                   seen, words);
}

/* Most services have no right to the GPU, and need none. */
static bool may_use_gpu(const struct session_job *job) {
    VEC_FOREACH(file, job->program.files)
        if (file->image.device.images.count || after_prefix(basename(file->image.path), "libcud"))
            return true;
    return job->launcher || after_prefix(basename(job->program_path), "python");
}

bool held_prepare(struct session_job *job) {
    const struct job_description *asked = job->asked;
    if (!asked->child && !asked->unit)
        return true;
    AUTO_FREE char *wanted = xstrdup(asked->child);
    struct lookout lookout = {.deadline = now_ms() + LOOKOUT_SECONDS * (int64_t)1000,
                              .signals = job->loop.signals,
                              .tend = read_output,
                              .context = &job->link};
    job->link.is_held = job->link.keeps_output = true;
    if (!session_open_terminal(&job->link.terminal) ||
        !(lookout.first = asked->unit ? held_start_service(job, lookout.deadline, &wanted) : start_launcher(job)))
        return false;
    lookout.name = wanted;
    lookout_keep(&lookout);
    bool holds = lookout.outcome == LOOKOUT_HOLDS || refuse(job, &lookout);
    strv_free(&lookout.seen);
    if (!holds)
        return false;
    job->held = lookout.held;
    job->target = job->worker->cleanup->held = lookout.held.pid;
    const char *build = NULL;
    /* What was found so far was about the launcher, and about our own rights. */
    findings_free(&job->findings);
    program_free(&job->program);
    facts_free(TAKE(job->facts));
    FREE_ALL(job->program_path, job->folder);
    if ((asked->unit && !held_join_service(job, &build)) || !attach_examine(job))
        return false;
    /* gdb would take the process's own name for it, and read the installed file. */
    if (build && path_is_same(build, job->program_path))
        replace(&job->program_path, xstrdup(build));
    if (may_use_gpu(job))
        rules_board(job->facts, &job->findings);
    rules_program(job->facts, &job->program, &job->findings);
    return true;
}
