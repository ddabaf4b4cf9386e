#include "server.h"

#include <errno.h>
#include <fcntl.h>

#include "attach.h"
#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "folder.h"
#include "preload/names.h"
#include "probe/rootfs.h"
#include "report/report.h"
#include "server_process.h"
#include "worker/attach/detach.h"
#include "worker/attach/rights.h"

bool server_needs(const struct session_job *job, const struct finding *finding) {
    return !job->link.cpu_only || attach_needs(finding);
}

static bool admit(struct session_job *job) {
    const struct server_facts *server = job->facts->cuda.server;
    if (job->facts->container && !job->facts->container->has_shell && !job->target)
        return REFUSED("not-ready", report_checks(&job->findings),
                       "The image has no /bin/sh, which a debugger needs to start a program");
    if (!server || server->state == SERVER_MISSING ||
        rootfs_locate(job->worker->rootfs, server->path, &job->server) < 0)
        return REFUSED("not-ready", report_checks(&job->findings),
                       "cuda-gdbserver is missing. 'jetson-debug status' names its package");
    /* Opening a process's memory takes the same permission as tracing it, and disturbs nothing. */
    AUTO_CLOSE int memory = job->target ? open(PATH("/proc/%d/mem", job->target), O_RDONLY | O_CLOEXEC) : -1;
    return !job->target || memory >= 0 ||
           REFUSED("not-ready", report_checks(&job->findings),
                   "Cannot attach to process %d: %s. Try '--privilege root'", job->target, strerror(errno));
}

static struct strv server_environment(const struct session_job *job, const char *tmpdir) {
    struct strv environment = {0};
    launch_login_environment(job->worker, job->facts, tmpdir, &environment);
    strv_format(&environment, "LD_PRELOAD=%s", BRIEF(helper_path(GUARD_NAME)));
    return environment;
}

#define UNGUARDED \
    "it does not load our library " GUARD_NAME ", without which a child of the process would die of a breakpoint. It " \
    "is linked statically, or a script around it drops LD_PRELOAD"

static bool is_guarded(pid_t server) {
    AUTO_FREE char *maps = process_file(server, "maps");
    return maps && strstr(maps, "/" GUARD_NAME);
}

/* GNU's server looks after a launched program's children itself. */
static bool require_guard(const struct session_job *job) {
    bool needs_one = !job->facts->cuda.server->plain && !job->worker->asked->force;
    AUTO_VEC pid_list traced =
        needs_one && !is_guarded(job->worker->cleanup->server) ? descendants_traced() : (pid_list){0};
    AUTO_PROCESS struct process program = {0};
    return !traced.count || !process_read(traced.items[0], &program) || is_guarded(program.tracer) ||
           REFUSED("not-ready", NULL, "Cannot use %s: " UNGUARDED, job->server);
}

bool server_launch(struct session_job *job) {
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv environment = server_environment(job, job->scratch.path);
    STRV_ADD_ALL(&argv, job->server, "--once", "--wrapper");
    self_add_command(&argv);
    STRV_ADD_ALL(&argv, LAUNCH_COMMAND, job->launch_file, "--", "-", job->alias);
    struct spawn how = {.argv = argv.items, .env = environment.items, .cwd = job->folder, .fds[3] = -1};
    if (server_start(&job->link, how, 0))
        return require_guard(job);
    return REFUSED(
        "not-ready", NULL,
        "cuda-gdbserver could not start the program: %s. 'jetson-debug status --prove' tries the board for real",
        job->link.detail);
}

/* The target's TMPDIR, by a path that leads there for us. That through /proc goes when the target does. */
static char *shared_tmpdir(const struct session_job *job) {
    const char *tmpdir = job->facts->system.tmpdir.path;
    AUTO_FREE char *theirs = NULL;
    bool differs = rootfs_locate(job->facts->subject.view, tmpdir, &theirs) == 0 &&
                   stat(theirs, &(struct stat){0}) == 0 && !path_is_same(theirs, tmpdir);
    return differs ? TAKE(theirs) : xstrdup(tmpdir);
}

bool server_prepare(struct session_job *job) {
    if (!admit(job))
        return false;
    loop_add(&job->loop, &server_part, &job->link);
    return !job->target || session_check_folder(scratch_make(&job->server_scratch));
}

void server_attach(struct session_job *job) {
    if (!job->target)
        return;
    AUTO_STRV struct strv argv = {0};
    struct cleanup *cleanup = job->worker->cleanup;
    AUTO_FREE char *tmpdir = job->link.cpu_only ? xstrdup("") : shared_tmpdir(job);
    AUTO_FREE char *parent = path_under(tmpdir, "cuda-dbg");
    /* The server's access() drops its capabilities, and so may be refused that path. A descriptor needs none. */
    AUTO_CLOSE int handle = after_prefix(tmpdir, "/proc/") ? open(tmpdir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    cleanup->made_its_parent = access(parent, F_OK) < 0;
    cleanup->ledger.native = program_image(&job->program)->wide;
    STRV_ADD_ALL(&argv, job->server, "--once", "--attach", "-");
    strv_format(&argv, "%d", job->target);
    AUTO_STRV struct strv environment = server_environment(job, job->server_scratch.path);
    strv_format(&environment, GUARD_ATTACH_VARIABLE "=%s", handle < 0 ? tmpdir : "/proc/self/fd/3");
    cleanup->watchdog = watchdog_hold(&job->watchdog, job->target);
    if (cleanup->watchdog < 0) {
        server_give_up(&job->link, "it was not started, because the watchdog of the process cannot be made to wait");
        return;
    }
    server_start(&job->link,
                 (struct spawn){.argv = argv.items,
                                .env = environment.items,
                                .cwd = "/",
                                .fds[3] = handle,
                                .prepare = rights_of_server,
                                .context = &job->process},
                 job->held.pid ? 0 : job->target);
    /* What we started may be a script, and the server its child. */
    pid_t holder = detach_holder(job->target, cleanup->server);
    if (holder && !is_guarded(holder))
        server_give_up(&job->link, "it was ended because " UNGUARDED);
    if (holder && job->held.pid && !held_release(&job->held))
        server_give_up(&job->link, "it was ended because the process's first instruction cannot be put back");
    if (cleanup->server && *tmpdir)
        snprintf(cleanup->server_folder, sizeof cleanup->server_folder, "%s/%d", parent,
                 holder ? holder : cleanup->server);
}
