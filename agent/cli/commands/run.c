/* run, attach and pipe. */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "commands.h"
#include "host_gdb.h"
#include "host_session.h"

struct gdb_process {
    struct host_gdb gdb;
    struct strv settings;
    struct scratch scratch;
    int listener;     /* for a gdb that can connect to a unix socket */
    int ours, theirs; /* for one that cannot */
    pid_t pid;
    struct watch child, hangup, termination;
};

static void gdb_process_free(struct gdb_process *process) {
    free(process->gdb.path);
    strv_free(&process->settings);
    scratch_remove(&process->scratch);
    closep(&process->listener);
    closep(&process->ours);
    closep(&process->theirs);
    watch_cancel(&process->child);
    watch_cancel(&process->hangup);
    watch_cancel(&process->termination);
}

/* A unix socket is faster than gdb's pipe, which it reads a character at a time. The folder keeps others out. */
static bool listen_for_gdb(struct gdb_process *process) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!host_gdb_is_recent(&process->gdb) || scratch_make(&process->scratch) < 0 ||
        (size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s/gdb", process->scratch.path) >=
            sizeof address.sun_path)
        return false;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 1) < 0)
        return false;
    process->listener = take_fd(&fd);
    strv_format(&process->settings, "target extended-remote %s", address.sun_path);
    return true;
}

static int pipe_for_gdb(struct gdb_process *process) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail("cannot make a socket: %s", strerror(errno));
    process->ours = ends[0];
    process->theirs = ends[1];
    /* Each cat ends the other, so that gdb and the relay both see an end. */
    strv_add(&process->settings, "target extended-remote | /bin/sh -c '(cat <&3; kill 0) & cat >&3; kill 0'");
    return 0;
}

static int accept_gdb(struct gdb_process *process) {
    while (!loop_await(process->listener, now_ms() + 50))
        if (spawn_has_exited(process->pid))
            return -1;
    process->ours = accept4(process->listener, NULL, NULL, SOCK_CLOEXEC);
    closep(&process->listener);
    scratch_remove(&process->scratch);
    return process->ours;
}

/* The file for gdb to read: the host's own, or the board's as the sysroot has it. */
static char *program_for_gdb(const struct host_session *session, bool on_board) {
    const char *program = json_get_text_or(session->document, "program", "/");
    if (!on_board)
        return path_absolute(session->options->operands.items[0]);
    /* With no file, gdb asks the server for it. */
    return sysroot_has(&session->sysroot, program) ? sysroot_file(&session->sysroot, program) : NULL;
}

/* gdb detaches from the GPU as it quits, and needs the relay for that. If it does not get done, the board does it. */
static void let_gdb_detach(void *owner) {
    const struct gdb_process *process = owner;
    enum { GRACE_SECONDS = 15 };
    kill(process->pid, process->hangup.seen ? SIGHUP : SIGTERM);
    alarm(GRACE_SECONDS);
}

static int debug(const struct options *options, bool attach) {
    AUTO_SESSION struct host_session session = {0};
    CLEANUP(gdb_process_free) struct gdb_process process = {.listener = -1, .ours = -1, .theirs = -1};
    if (host_session_open(&session, options) < 0 || host_gdb_choose(options, session.report, &process.gdb) < 0 ||
        host_gdb_settings(&process.gdb, options, &session.sysroot, &process.settings) < 0 ||
        (attach ? host_session_attach(&session) : host_session_launch(&session, isatty(STDIN_FILENO))) < 0)
        return -1;
    AUTO_FREE char *program = program_for_gdb(&session, attach || options->remote);
    if (!program)
        replace(&process.settings.items[0], xstrdup("set sysroot target:"));
    if (!listen_for_gdb(&process) && pipe_for_gdb(&process) < 0)
        return -1;
    if (!attach)
        host_gdb_after_launch(&process.gdb, &process.settings);

    AUTO_STRV struct strv argv = {0};
    STRV_ADD_ALL(&argv, process.gdb.path, "-q", program);
    STRV_FOREACH(setting, process.settings)
        STRV_ADD_ALL(&argv, "-ex", *setting);
    strv_extend(&argv, options->gdb_args.items);
    /* Ctrl-C reaches gdb too, and is for it to act on. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    pid_t pid = spawn(&(struct spawn){.argv = argv.items,
                                      .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, process.theirs},
                                      .on_our_death = SIGTERM});
    if (pid < 0)
        return fail("cannot start %s: %s", process.gdb.path, strerror(-pid));
    process.pid = pid;
    watch_signal(&process.child, SIGCHLD, set_true, &(bool){false});
    if (attach) {
        watch_signal(&process.hangup, SIGHUP, let_gdb_detach, &process);
        watch_signal(&process.termination, SIGTERM, let_gdb_detach, &process);
    }
    closep(&process.theirs);
    if (process.listener < 0 || accept_gdb(&process) >= 0)
        host_session_relay(&session, process.ours, process.ours, STDOUT_FILENO);
    closep(&process.ours);
    while (!spawn_has_exited(pid))
        loop_turn();
    return spawn_wait(pid);
}

int command_run(const struct options *options) {
    return debug(options, false);
}

int command_attach(const struct options *options) {
    if (options->software_preemption)
        return fail("software preemption rules out attaching: the driver must know of it from the program's start. "
                    "Use 'jetson-debug run --software-preemption', or stop the board's desktop and attach without it");
    return debug(options, true);
}

int command_pipe(const struct options *options) {
    AUTO_SESSION struct host_session session = {0};
    if (isatty(STDIN_FILENO))
        return fail("this command is for gdb to run, as in: target extended-remote | jetson-debug pipe ./app");
    if (streq(options->input, "-"))
        return fail("standard input is gdb's here; give --stdin a file");
    /* gdb gives up on a silent target within seconds, and an upload can take minutes. */
    pid_t keepalive = keepalive_start(STDOUT_FILENO);
    bool started = host_session_open(&session, options) == 0 && host_gdb_check_parent(options, session.report) == 0 &&
                   host_session_launch(&session, false) == 0;
    keepalive_stop(keepalive);
    if (started)
        host_session_relay(&session, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO);
    return started ? 0 : -1;
}
