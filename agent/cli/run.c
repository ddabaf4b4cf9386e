/* run, attach and pipe. */
#include <errno.h>
#include <poll.h>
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
#include "session.h"

struct debugger {
    struct host_gdb gdb;
    struct strv settings;
    struct scratch scratch;
    int listener;     /* for a gdb that can connect to a unix socket */
    int ours, theirs; /* for one that cannot */
};

static void debugger_free(struct debugger *debugger) {
    free(debugger->gdb.path);
    strv_free(&debugger->settings);
    scratch_remove(&debugger->scratch);
    closep(&debugger->listener);
    closep(&debugger->ours);
    closep(&debugger->theirs);
}

/* A unix socket is faster than gdb's pipe, which it reads a character at a time. The folder keeps others out. */
static bool listen_for_gdb(struct debugger *debugger) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!host_gdb_is_recent(&debugger->gdb) || scratch_make(&debugger->scratch) < 0 ||
        (size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s/gdb", debugger->scratch.path) >=
            sizeof address.sun_path)
        return false;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 1) < 0)
        return false;
    debugger->listener = take_fd(&fd);
    strv_format(&debugger->settings, "target extended-remote %s", address.sun_path);
    return true;
}

static int pipe_for_gdb(struct debugger *debugger) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail("cannot make a socket: %s", strerror(errno));
    debugger->ours = ends[0];
    debugger->theirs = ends[1];
    /* Each cat ends the other, so that gdb and the relay both see an end. */
    strv_add(&debugger->settings, "target extended-remote | /bin/sh -c '(cat <&3; kill 0) & cat >&3; kill 0'");
    return 0;
}

static int accept_gdb(struct debugger *debugger, pid_t pid) {
    while (wait_for(debugger->listener, POLLIN, now_ms() + 50) < 0)
        if (spawn_has_exited(pid))
            return -1;
    debugger->ours = accept4(debugger->listener, NULL, NULL, SOCK_CLOEXEC);
    closep(&debugger->listener);
    scratch_remove(&debugger->scratch);
    return debugger->ours;
}

/* The file for gdb to read: the host's own, or the board's as the sysroot has it. */
static char *program_for_gdb(const struct session *session, bool on_board) {
    const char *program = json_get_text_or(session->document, "program", "/");
    if (!on_board)
        return path_absolute(session->options->operands.items[0]);
    /* With no file, gdb asks the server for it. */
    return sysroot_has(&session->sysroot, program) ? sysroot_file(&session->sysroot, program) : NULL;
}

static pid_t detaching_gdb;

/* gdb detaches from the GPU as it quits, and needs the relay for that. If it does not get done, the board does it. */
static void let_gdb_detach(int number) {
    enum { GRACE_SECONDS = 15 };
    kill(detaching_gdb, number);
    alarm(GRACE_SECONDS);
}

static int debug(const struct options *options, bool attach) {
    AUTO_SESSION struct session session = {0};
    CLEANUP(debugger_free) struct debugger debugger = {.listener = -1, .ours = -1, .theirs = -1};
    if (session_open(&session, options) < 0 || host_gdb_choose(options, session.report, &debugger.gdb) < 0 ||
        host_gdb_settings(&debugger.gdb, options, session.sysroot.path, &debugger.settings) < 0 ||
        (attach ? session_attach(&session) : session_launch(&session, isatty(STDIN_FILENO))) < 0)
        return -1;
    AUTO_FREE char *program = program_for_gdb(&session, attach || options->remote);
    if (!program)
        replace(&debugger.settings.items[0], xstrdup("set sysroot target:"));
    if (!listen_for_gdb(&debugger) && pipe_for_gdb(&debugger) < 0)
        return -1;
    if (!attach)
        host_gdb_after_launch(&debugger.gdb, &debugger.settings);

    AUTO_STRV struct strv argv = {0};
    STRV_ADD_ALL(&argv, debugger.gdb.path, "-q", program);
    STRV_FOREACH(setting, debugger.settings)
        STRV_ADD_ALL(&argv, "-ex", *setting);
    strv_extend(&argv, options->gdb_args.items);
    /* Ctrl-C reaches gdb too, and is for it to act on. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    pid_t pid = spawn(&(struct spawn){.argv = argv.items,
                                      .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, debugger.theirs},
                                      .on_our_death = SIGTERM});
    if (pid < 0)
        return fail("cannot start %s: %s", debugger.gdb.path, strerror(-pid));
    if (attach) {
        detaching_gdb = pid;
        signal(SIGHUP, let_gdb_detach);
        signal(SIGTERM, let_gdb_detach);
    }
    closep(&debugger.theirs);
    if (debugger.listener < 0 || accept_gdb(&debugger, pid) >= 0)
        session_relay(&session, debugger.ours, debugger.ours, STDOUT_FILENO);
    closep(&debugger.ours);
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
    AUTO_SESSION struct session session = {0};
    if (isatty(STDIN_FILENO))
        return fail("this command is for gdb to run, as in: target extended-remote | jetson-debug pipe ./app");
    if (streq(options->input, "-"))
        return fail("standard input is gdb's here; give --stdin a file");
    /* gdb gives up on a silent target within seconds, and an upload can take minutes. */
    pid_t keepalive = keepalive_start(STDOUT_FILENO);
    bool started = session_open(&session, options) == 0 && host_gdb_check_parent(options, session.report) == 0 &&
                   session_launch(&session, false) == 0;
    keepalive_stop(keepalive);
    if (started)
        session_relay(&session, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO);
    return started ? 0 : -1;
}
