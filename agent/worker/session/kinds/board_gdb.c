/* The board's own cuda-gdb as a session's debugger. It starts a program itself. To a running process it goes through
 * the server and us, as the host's does, so that we can let the process go unharmed whatever becomes of gdb. */

#include <errno.h>

#include "base/io.h"
#include "base/path.h"
#include "base/self.h"
#include "probe/rootfs.h"
#include "wire/stdio.h"
#include "worker/session/ending.h"
#include "worker/session/folder.h"
#include "worker/session/gdb.h"
#include "worker/session/server.h"

enum { START_TIMEOUT_MS = 60000 };

static void add_command(struct strv *argv, const char *when, const char *format, ...) PRINTF(3);
static void add_command(struct strv *argv, const char *when, const char *format, ...) {
    strv_add(argv, when);
    strv_take(argv, FORMATTED(format));
}

static int write_script(const char *path, const char *text) {
    AUTO_FILE FILE *file = fopen(path, "we");
    return file && fputs(text, file) >= 0 && fflush(file) == 0 ? 0 : -1;
}

/* gdb reads the program again at each run, so the board must have the host's latest build by then. */
static int write_hooks(const struct session_job *job, const char *path) {
    static const char *const commands[] = {"run", "start", "starti"};
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text,
                  "define send-build\nshell : >%s/refusal; %s " ASK_COMMAND " " ASK_BUILD "\nsource %s/refusal\nend\n",
                  job->scratch.path, BRIEF(self_command()), job->scratch.path);
    for (size_t i = 0; i < COUNT(commands) - !job->facts->cuda.server->traits.starti; i++)
        buffer_format(&text, "define hook-%s\nsend-build\nend\n", commands[i]);
    return write_script(path, text.data);
}

static void add_launch(const struct session_job *job, struct strv *argv) {
    AUTO_FREE char *hooks = path_under(job->scratch.path, "hooks");
    AUTO_FREE char *signals = path_under(job->scratch.path, "signals");
    STRV_ADD_ALL(argv, "-ex", "set startup-with-shell on");
    /* gdb may not join the program's own mounts. */
    if (job->asked->host_folders.count)
        add_command(argv, "-ex", "set sysroot /");
    add_command(argv, "-ex", write_script(signals, GDB_PASS_HANG_UP "\n") == 0 ? "source %s" : GDB_PASS_HANG_UP,
                signals);
    add_command(argv, "-ex", "set exec-wrapper %s " LAUNCH_COMMAND " %s", BRIEF(self_command()), job->launch_file);
    /* An IDE starts the program itself, and each of its runs is a new session. */
    if (job->asked->mi)
        return;
    if (job->facts->cuda.server->traits.starti) {
        add_command(argv, "-ex", "starti");
    } else {
        /* gdb 7.12 has no starti, but leaves a program where it is when it cannot insert a breakpoint. */
        STRV_ADD_ALL(argv, "-ex", "set logging file /dev/null", "-ex", "set logging redirect on", "-ex",
                     "set logging on", "-ex", "tbreak *0", "-ex", "run", "-ex", "delete $bpnum", "-ex",
                     "set logging off", "-ex", "set logging redirect off", "-ex", "set logging file gdb.txt");
    }
    if (job->asked->tree && write_hooks(job, hooks) == 0)
        add_command(argv, "-ex", "source %s", hooks);
}

static void add_attach(const struct session_job *job, struct strv *argv) {
    AUTO_FREE char *root = xformat("/proc/%d/root", job->target);
    add_command(argv, "-ex", "set sysroot %s", path_is_same(root, "/") ? "/" : root);
    AUTO_FREE char *hooks = path_under(job->scratch.path, "hooks");
    add_command(argv, "-ex", "set remotetimeout 3600");
    if (write_script(hooks, GDB_ATTACH_SCRIPT) == 0)
        add_command(argv, "-ex", "source %s", hooks);
    STRV_ADD_ALL(argv, "-ex", "set auto-connect-native-target off");
    if (job->facts->cuda.server->traits.compares_programs)
        STRV_ADD_ALL(argv, "-ex", "set exec-file-mismatch off");
    const char *dial = job->link.dial.command;
    strv_add(argv, "-ex");
    strv_take(argv, job->asked->mi
                        ? xstrdup(dial)
                        : traits_without_lines(&job->facts->cuda.server->traits, dial, "'" ATTACH_NOISE "'"));
}

static bool has_helper(const struct session_job *job, const char *name) {
    AUTO_FREE char *beside = path_under(FOLDER_OF(job->facts->cuda.server->path), name);
    return rootfs_has(job->worker->rootfs, beside) || rootfs_has(job->worker->rootfs, UNDER("/usr/bin", name));
}

static void add_history(const struct session_job *job, struct strv *argv, struct strv *environment) {
    const char *store = job->worker->place.store;
    AUTO_FREE char *folder =
        store ? xstrdup(store) : path_under(environment_get(environment, "HOME"), ".cache/jetson-debug");
    if (folder_make(folder, 0755) < 0 || access(folder, W_OK) < 0)
        return;
    strv_format(environment, "GDBHISTFILE=%s/gdb-history", folder);
    add_command(argv, "-iex", "set history save on");
}

static bool await_hello(struct session_job *job, const char *gdb) {
    int64_t deadline = now_ms() + START_TIMEOUT_MS;
    /* The stream is not open yet. A gdb that starts has said nothing worth showing by then. */
    job->stdio.has_host = false;
    while (!job->stdio.requests.greeted && now_ms() < deadline && loop_goes_on(&job->loop, deadline))
        continue;
    stdio_drain(&job->stdio);
    job->stdio.has_host = true;
    AUTO_FREE char *failure = spawn_failure(job->loop.end_reason ? job->stdio.exit_code : -ETIMEDOUT, &job->stdio.tail);
    return job->stdio.requests.greeted ||
           REFUSED("no-debugger", NULL, "The board's %s does not start: %s", gdb, failure);
}

static bool start_gdb(struct session_job *job) {
    const struct gdb_traits *traits = &job->facts->cuda.server->traits;
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv environment = {0};
    AUTO_FREE char *gdb = gdb_find(job);
    if (!gdb)
        return false;
    launch_login_environment(job->worker, job->facts, job->scratch.path, &environment);
    gdb_add_environment(job, &environment);
    STRV_ADD_ALL(&argv, gdb, "-q", job->asked->symbols ? job->asked->symbols : job->alias);
    add_command(&argv, "-iex", "shell exec %s " ASK_COMMAND " " ASK_HELLO, BRIEF(self_command()));
    job->stdio.requests.debug_files = &job->asked->debug_files;
    if (job->asked->debug_files.count)
        add_command(&argv, "-iex", "set debug-file-directory %s" DEBUG_FILES_FOLDER ":/usr/lib/debug",
                    job->scratch.path);
    if (job->asked->rows)
        add_history(job, &argv, &environment);
    else
        STRV_ADD_ALL(&argv, "-iex", "set pagination off", "-iex", "set width 0");
    /* Without its disassembler, cuda-gdb fails at a `next` in a kernel, and then hangs at `continue`. */
    if (traits->release.parts && !(has_helper(job, "cuobjdump") && has_helper(job, "nvdisasm")))
        add_command(&argv, "-ex", "set cuda single_stepping_optimizations off");
    int r = job->target ? dial_open(&job->link.dial, traits->unix_sockets, job->scratch.path) : 0;
    /* The user's arguments come in two parts, around the point at which the program is there. */
    const struct strv theirs = job->asked->gdb_args;
    int split = strv_find(&theirs, "--");
    for (int i = 0; i < split; i++)
        strv_add(&argv, theirs.items[i]);
    if (r == 0)
        (job->target ? add_attach : add_launch)(job, &argv);
    strv_extend(&argv, theirs.count ? theirs.items + split + 1 : NULL);
    if (r == 0)
        r = stdio_start(&job->stdio, NULL,
                        (struct spawn){.argv = argv.items,
                                       .env = environment.items,
                                       .cwd = job->target ? "/" : job->folder,
                                       .fds[3] = job->link.dial.theirs});
    closep(&job->link.dial.theirs);
    return r < 0 ? REFUSED("no-debugger", NULL, "The board's %s does not start: %s", gdb, strerror(-r))
                 : await_hello(job, gdb);
}

static bool prepare(struct session_job *job) {
    /* An IDE's debugger speaks MI on its own output, so the program gets another. */
    const char *terminal = job->asked->mi ? job->stdio.aside.path : NULL;
    const char *input = job->asked->input ? job->asked->input : terminal ? "/dev/null" : NULL;
    struct launch_files files = {{input, terminal, terminal}, .keeps_redirections = true};
    if (!server_prepare(job))
        return false;
    job->link.board_gdb = &job->stdio;
    job->stdio.child_debugs = true;
    stdio_join(&job->stdio);
    return (!terminal || session_open_terminal(&job->stdio.aside)) && session_make_folder(job) &&
           session_check_folder(gdb_requests_open(&job->stdio.requests, job->scratch.path)) &&
           (job->target || session_describe_launch(job, &files)) && start_gdb(job);
}

static void start(struct session_job *job) {
    server_attach(job);
    if (!job->loop.end_reason)
        gdb_requests_dismiss(&job->stdio.requests);
}

static void conclude(struct session_job *job, json_t *end, bool cut_short) {
    ending_tell_host(job, end, NULL, cut_short, "debugger-left");
}

const struct session_kind board_gdb_session = {
    .needs = server_needs, .prepare = prepare, .start = start, .stop = ending_stop_debugged, .conclude = conclude};
