/* run, attach and pipe. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/session/host_gdb.h"
#include "cli/session/on_board.h"
#include "cli/session/relayed.h"
#include "cli/transfer/needs.h"
#include "commands.h"
#include "rsp/dial.h"

struct gdb_process {
    struct host_gdb gdb;
    struct strv settings;
    struct scratch scratch;
    struct dial dial;
    pid_t pid;
    struct watch child, hangup, termination;
};

static void gdb_process_free(struct gdb_process *process) {
    free(process->gdb.path);
    strv_free(&process->settings);
    scratch_remove(&process->scratch);
    dial_close(&process->dial);
    watch_cancel(&process->child);
    watch_cancel(&process->hangup);
    watch_cancel(&process->termination);
}

static bool accept_gdb(struct gdb_process *process) {
    while (!loop_await(process->dial.listener, now_ms() + 50))
        if (spawn_has_exited(process->pid))
            return false;
    dial_accept(&process->dial);
    scratch_remove(&process->scratch);
    return process->dial.ours >= 0;
}

/* gdb detaches from the GPU as it quits, and needs the relay for that. If it does not get done, the board does it. */
static void let_gdb_detach(void *owner) {
    const struct gdb_process *process = owner;
    enum { GRACE_SECONDS = 15 };
    kill(process->pid, process->hangup.seen ? SIGHUP : SIGTERM);
    alarm(GRACE_SECONDS);
}

static int debug_on_host(struct host_session *session) {
    const struct options *options = session->options;
    AUTO_RELAYED struct relayed relayed = {0};
    CLEANUP(gdb_process_free) struct gdb_process process = {.dial = DIAL_NONE};
    if (relayed_open(&relayed, session) < 0 || (session->attaches && relayed_find_process(&relayed) < 0) ||
        host_gdb_choose(options, relayed.report, &process.gdb) < 0 ||
        host_gdb_settings(&process.gdb, options, &session->sysroot, &process.settings) < 0 ||
        relayed_start(&relayed, isatty(STDIN_FILENO)) < 0)
        return -1;
    /* With no file, gdb asks the server for it. */
    AUTO_FREE char *program = relayed_program(&relayed);
    if (!program)
        replace(&process.settings.items[0], xstrdup("set sysroot target:"));
    if (host_session_runs_script(session) || options_hold_program(options))
        strv_add(&process.settings, "set breakpoint pending on");
    scratch_make(&process.scratch);
    int r = dial_open(&process.dial, process.gdb.traits.unix_sockets, process.scratch.path);
    if (r < 0)
        return fail("cannot make a socket: %s", strerror(-r));
    AUTO_FREE char *script = process.scratch.path ? path_under(process.scratch.path, "hooks") : NULL;
    if (script &&
        file_write(script, 0600,
                   session->attaches || options_hold_program(options) ? GDB_ATTACH_SCRIPT : GDB_PASS_HANG_UP "\n") == 0)
        strv_format(&process.settings, "source %s", script);
    else
        strv_add(&process.settings, GDB_PASS_HANG_UP);
    strv_take(&process.settings,
              session->attaches && !mi_is_asked(&options->gdb_args)
                  ? traits_without_lines(&process.gdb.traits, process.dial.command, "'" ATTACH_NOISE "'")
                  : xstrdup(process.dial.command));
    if (!session->attaches)
        host_gdb_after_launch(&process.gdb, &process.settings);
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv for_symbols = {0};
    if (debug_files_settings(&session->debug_files, &for_symbols) < 0)
        return -1;
    STRV_ADD_ALL(&argv, process.gdb.path, "-q", program);
    STRV_FOREACH(setting, for_symbols)
        STRV_ADD_ALL(&argv, "-iex", *setting);
    STRV_FOREACH(setting, process.settings)
        STRV_ADD_ALL(&argv, "-ex", *setting);
    strv_extend(&argv, options->gdb_args.items);
    /* Ctrl-C reaches gdb too, and is for it to act on. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    pid_t pid = spawn(&(struct spawn){.argv = argv.items,
                                      .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, process.dial.theirs},
                                      .on_our_death = SIGTERM});
    if (pid < 0)
        return fail("cannot start %s: %s", process.gdb.path, strerror(-pid));
    process.pid = pid;
    watch_signal(&process.child, SIGCHLD, set_true, &(bool){false});
    if (session->attaches) {
        watch_signal(&process.hangup, SIGHUP, let_gdb_detach, &process);
        watch_signal(&process.termination, SIGTERM, let_gdb_detach, &process);
    }
    closep(&process.dial.theirs);
    if (process.dial.listener < 0 || accept_gdb(&process))
        r = relayed_serve(&relayed, process.dial.ours, process.dial.ours, STDOUT_FILENO);
    closep(&process.dial.ours);
    while (!spawn_has_exited(pid))
        loop_turn();
    int code = spawn_wait(pid);
    return code ? code : r;
}

/* A call that could depend on the host's files, terminal or debugger keeps the host's. */
static bool tries_board(const struct options *options) {
    return options->on_board || !(options->on_host || options->gdb || options->has_gdb_arg || options->no_relay ||
                                  (!options->batch && (!isatty(STDIN_FILENO) || streq(options->input, "-"))));
}

static int debug(const struct options *options, bool attaches) {
    AUTO_SESSION struct host_session session = {0};
    if (host_session_open(&session, options, attaches) < 0)
        return -1;
    int code = tries_board(options) ? on_board_debug(&session) : NO_BOARD_DEBUGGER;
    return code == NO_BOARD_DEBUGGER ? debug_on_host(&session) : code;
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

/* An IDE shows gdb's error, and not what we print. This is the one answer that gdb quotes in its error. */
static void refuse_gdb(const char *reason, const json_t *report) {
    CLEANUP(rsp_reader_free) struct rsp_reader reader = {0};
    AUTO_FREE char *text = SWAPPED(reason, "$", "?", "#", "?", "*", "?", "}", "?");
    struct version protocol = host_gdb_parent_protocol(report);
    struct rsp_item item;
    bool told = false;
    while (!told && wait_for(STDIN_FILENO, POLLIN, now_ms() + 2000) == 0 && buffer_read(&reader.in, STDIN_FILENO) > 0)
        while (rsp_take(&reader, &item) && !told) {
            AUTO_BUFFER struct buffer answer = {0};
            told = rsp_packet(&item, "vMustReplyEmpty");
            buffer_add_char(&answer, '+');
            if (rsp_packet(&item, "qSupported") && protocol.parts)
                rsp_add_packet(&answer, "CUDAVersion=%d.%d.%d", protocol.major, protocol.minor, protocol.patch);
            else
                rsp_add_packet(&answer, "%s%s", told ? "jetson-debug: " : "", told ? text : "");
            if (item.kind == RSP_PACKET)
                write_all(STDOUT_FILENO, answer.data, answer.length);
        }
    /* Its acknowledgement must find us. */
    wait_for(STDIN_FILENO, POLLIN, now_ms() + 1000);
}

int command_pipe(const struct options *options) {
    AUTO_SESSION struct host_session session = {0};
    AUTO_RELAYED struct relayed relayed = {0};
    AUTO_BUFFER struct buffer errors = {0};
    /* gdb has these from `ide`. It is their folder that must be brought up to date. */
    AUTO_STRV struct strv unused = {0};
    if (isatty(STDIN_FILENO))
        return fail("this command is for gdb to run, as in: target extended-remote | jetson-debug pipe ./app");
    if (streq(options->input, "-"))
        return fail("standard input is gdb's here; give --stdin a file");
    /* gdb gives up on a silent target within seconds, and an upload can take minutes. */
    pid_t keepalive = keepalive_start(STDOUT_FILENO);
    log_copy_errors(&errors);
    bool started = host_session_open(&session, options, options->attach) == 0 &&
                   relayed_open(&relayed, &session) == 0 && debug_files_settings(&session.debug_files, &unused) == 0 &&
                   host_gdb_check_parent(options, relayed.report) == 0 && relayed_start(&relayed, false) == 0;
    log_copy_errors(NULL);
    keepalive_stop(keepalive);
    if (!started)
        refuse_gdb(buffer_text(&errors), relayed.report);
    return started ? relayed_serve(&relayed, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO) : -1;
}
