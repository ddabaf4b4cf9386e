/* The part of `run --unit` that is root. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/capabilities.h"
#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "held.h"
#include "probe/unit.h"
#include "wire/services.h"
#include "worker/attach/rights.h"
#include "worker/keeper.h"
#include "worker/service/service.h"
#include "worker/service/takeover.h"

enum { LOOK_US = 20 * 1000, LOOKS_PER_QUESTION = 25 };

/* A worker does one job. */
static struct service service;
static struct service_changes changes;
static char *copies;

/* Returns null, or what is wrong. */
static char *add_build(const struct session_job *job, const char *folder, char **wanted) {
    const char *build = job->asked->program;
    AUTO_STRV struct strv files = {0};
    AUTO_FREE char *named = service_installed(&service, basename(build));
    if (!named)
        return xformat("Cannot tell which file %s is to replace: %s names no program of that name, and runs none now. "
                       "Give the build the installed program's name, and have the service running",
                       basename(build), service.name);
    if (!is_word(changes.installed = realpath(named, NULL), "/-_.+@") || !is_word(basename(build), "-_.+@") ||
        !is_word(service.name, "-_.@"))
        return xformat("systemd cannot put %s in the place of %s: a name has a space or a sign in it, or the second is "
                       "missing",
                       basename(build), named);
    strv_add(&files, build);
    for (size_t i = 1; job->asked->tree && i < job->program.files.count; i++)
        if (path_below(job->program.files.items[i].image.path, job->asked->tree))
            strv_add(&files, job->program.files.items[i].image.path);
    char *fault = takeover_add_files(folder, &files, &copies);
    changes.build = path_under(copies, basename(build));
    changes.libraries = files.count > 1 ? copies : NULL;
    if (!*wanted)
        *wanted = xstrdup(basename(named));
    return fault;
}

/* What the service prints goes to the journal, and from there to the user. */
static void follow_journal(const struct session_job *job) {
    struct timespec now;
    int output = job->link.terminal.slave;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *since = xformat("--since=@%jd.%06ld", (intmax_t)now.tv_sec, now.tv_nsec / 1000);
    AUTO_FREE char *match = xformat("_SYSTEMD_UNIT=%s", service.name);
    char *argv[] = {"/bin/journalctl", "--follow", "--quiet", "--all", "--output=cat", "--no-tail", since, match, NULL};
    spawn(&(struct spawn){.argv = argv, .env = (char *[]){"TERM=dumb", NULL}, .fds = {-1, output, -1, -1}});
}

static pid_t find_stopped(void) {
    AUTO_VEC pid_list pids = process_list(NULL);
    VEC_FOREACH(pid, pids) {
        AUTO_PROCESS struct process process = {0};
        AUTO_FREE char *unit = path_is_same(PATH("/proc/%d/exe", *pid), changes.hold) ? unit_of(*pid) : NULL;
        if (streq(unit, service.name) && process_read(*pid, &process) && process.state == 'T')
            return *pid;
    }
    return 0;
}

static pid_t await_start(struct session_job *job, int64_t deadline) {
    AUTO_STRV struct strv state = {0};
    for (int looks = 1; now_ms() < deadline && !keeper_told_to_end(job->loop.signals); looks++, usleep(LOOK_US)) {
        pid_t pid = find_stopped();
        if (pid)
            return pid;
        link_drain(&job->link);
        if (looks % LOOKS_PER_QUESTION)
            continue;
        strv_free(&state);
        state = unit_show(service.name, "ActiveState,Result,ConditionResult,Job");
        if (is_one_of(environment_get(&state, "ActiveState"), "inactive failed") &&
            strtol(PATH("0%s", environment_get(&state, "Job") ? environment_get(&state, "Job") : ""), NULL, 10) == 0)
            break;
    }
    AUTO_FREE char *about = strv_join(&state, ", ");
    worker_refuse("not-ready", NULL,
                  "%s did not get as far as its program (%s). On the board, 'journalctl -u %s' says why%s",
                  service.name, about, QUOTED(service.name), BRIEF(held_last_words(job)));
    return 0;
}

pid_t held_start_service(struct session_job *job, int64_t deadline, char **wanted) {
    AUTO_BUFFER struct buffer drop_in = {0};
    AUTO_FREE char *folder = NULL;
    AUTO_STRV struct strv about = unit_show(job->asked->unit, "Id,LoadState");
    const char *name = streq(environment_get(&about, "LoadState"), "loaded") ? environment_get(&about, "Id") : NULL;
    job->worker->cleanup->has_service = true;
    /* It is claimed before it is read, so that we do not read another session's settings. */
    AUTO_FREE char *fault = name ? takeover_claim(name, &folder) : NULL;
    const char *code = fault ? "busy" : name ? "not-ready" : "not-found";
    fault = fault ? fault : service_read(job->asked->unit, &service);
    if (!fault && (!folder || !streq(service.name, name)))
        fault = xformat("%s has just changed. Try again", service.name);
    if (!fault && job->asked->program)
        fault = add_build(job, folder, wanted);
    changes.hold = helper_path(HOLD_NAME);
    changes.wanted = *wanted;
    if (!fault) {
        service_override(&service, &changes, &drop_in);
        service_relax(&service, &job->facts->gpu, &drop_in, &job->relaxed);
        fault = takeover_prepare(service.name, folder, drop_in.data);
    }
    if (!fault) {
        follow_journal(job);
        fault = takeover_start(service.name);
    }
    changes.wanted = NULL;
    if (fault)
        worker_refuse(code, NULL, "%s", fault);
    return fault ? 0 : await_start(job, deadline);
}

bool held_join_service(struct session_job *job, const char **build) {
    static struct rights rights;
    AUTO_PROCESS struct process process = {0};
    pid_t keeper = getppid();
    *build = changes.build;
    if (changes.build && !path_is_same(PATH("/proc/%d/root%s", job->target, changes.installed), changes.build))
        return REFUSED("not-ready", NULL, "The new build cannot take the place of %s, because %s does not see it there",
                       changes.installed, service.name);
    if (!process_read(job->target, &process))
        return REFUSED("not-found", NULL, "The process of %s was killed at its start", service.name);
    rights_set(&rights, &process.identity);
    rights.capabilities = ATTACH_CAPABILITIES;
    /* The kernel resets the last two with the ids. */
    return (rights_assume(&rights) && rights_settle() && prctl(PR_SET_DUMPABLE, 1) == 0 &&
            prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == keeper) ||
           REFUSED("worker-failed", NULL, "Cannot take on the rights of %s: %s", service.name, strerror(errno));
}
