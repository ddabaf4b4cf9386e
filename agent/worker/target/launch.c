#include "launch.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "leader.h"
#include "probe/process.h"
#include "probe/tree.h"
#include "wire/schema.h"
#include "wire/stdio.h"

const char *launch_folder(const struct worker *worker) {
    const char *usual = worker->container ? worker->container->cwd : worker->account.home;
    return json_get_text_or(worker->request, "cwd", access(usual, X_OK) == 0 ? usual : "/");
}

static char *compat_folder(const struct worker *worker, const struct facts *facts) {
    char *real = NULL;
    if (facts->cuda.chosen && facts->cuda.chosen->compat)
        tree_locate(worker->tree, facts->cuda.chosen->compat, &real);
    return real;
}

/* What any process of the session has, or null. */
static char *usual_library_path(const struct worker *worker, const struct facts *facts) {
    const char *theirs = getenv(worker->container ? "LD_LIBRARY_PATH" : LOGIN_PREFIX "LD_LIBRARY_PATH");
    AUTO_FREE char *compat = worker->container && worker->container->seen_at ? NULL : compat_folder(worker, facts);
    return compat && theirs && *theirs ? xformat("%s:%s", compat, theirs) : xstrdup(compat ? compat : theirs);
}

char *launch_library_path(const struct worker *worker, const struct facts *facts) {
    const char *asked = json_get_text(json_object_get(worker->request, "env"), "LD_LIBRARY_PATH");
    AUTO_FREE char *usual = usual_library_path(worker, facts);
    if (asked && *asked && usual && *usual)
        return xformat("%s:%s", asked, usual);
    return xstrdup(usual && *usual ? usual : asked);
}

static void add_language(struct strv *environment) {
    AUTO_FREE char *text = tree_value(NULL, "/etc/default/locale");
    AUTO_STRV struct strv lines = strv_of(text, "\n");
    STRV_FOREACH(line, lines) {
        const char *value = after_prefix(*line, "LANG=");
        if (value) {
            value += *value == '"';
            strv_format(environment, "LANG=%.*s", (int)strcspn(value, "\""), value);
            return;
        }
    }
    strv_add(environment, "LANG=C.UTF-8");
}

static void add_login(const struct worker *worker, const struct facts *facts, struct strv *environment) {
    AUTO_ACCOUNT struct account superuser = {0};
    const struct account *account =
        geteuid() == 0 && account_find(NULL, NULL, 0, &superuser) ? &superuser : &worker->account;
    AUTO_FREE char *runtime = xformat("/run/user/%u", geteuid());
    strv_format(environment, "HOME=%s", account->home);
    strv_format(environment, "USER=%s", account->name);
    strv_format(environment, "LOGNAME=%s", account->name);
    const char *path = getenv(LOGIN_PREFIX "PATH");
    strv_format(environment, "PATH=%s:%s/bin",
                path ? path : "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                facts->cuda.chosen ? facts->cuda.chosen->path : "/usr/local/cuda");
    if (!getenv(LOGIN_PREFIX "LANG"))
        add_language(environment);
    if (access(runtime, W_OK) == 0)
        strv_format(environment, "XDG_RUNTIME_DIR=%s", runtime);
}

void launch_login_environment(const struct worker *worker, const struct facts *facts, const char *tmpdir,
                              struct strv *environment) {
    AUTO_FREE char *library_path = usual_library_path(worker, facts);
    /* The server starts the program through this shell, and the account's own may be nologin. */
    strv_add(environment, "SHELL=/bin/sh");
    strv_format(environment, "TMPDIR=%s", tmpdir);
    if (json_get_text(worker->request, "term"))
        strv_format(environment, "TERM=%s", json_get_text(worker->request, "term"));
    if (library_path)
        strv_format(environment, "LD_LIBRARY_PATH=%s", library_path);
    if (!worker->container)
        add_login(worker, facts, environment);
    /* In a container, ours are its variables. What is to be preloaded is for the program, and not for its debugger. */
    STRV_FOREACH(entry, (struct strv){environ}) {
        const char *variable = worker->container ? *entry : after_prefix(*entry, LOGIN_PREFIX);
        AUTO_FREE char *name = variable ? xstrndup(variable, strcspn(variable, "=")) : NULL;
        if (name && !streq(name, "LD_PRELOAD") && !environment_get(environment, name))
            strv_add(environment, variable);
    }
}

json_t *launch_desktop(const struct worker *worker) {
    static const char *const names[] = {"DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"};
    json_t *desktop = NULL;
    AUTO_VEC pid_list pids = process_list(NULL);
    for (size_t i = 0; i < pids.count && !desktop; i++) {
        AUTO_PROCESS struct process process = {0};
        AUTO_STRV struct strv environment = {0};
        if (process_read(pids.items[i], &process) && process.identity.uid == worker->account.identity.uid)
            process_environment(pids.items[i], &environment);
        /* A display with a host's name is forwarded by ssh, and is not the board's. */
        if (!after_prefix(environment_get(&environment, "DISPLAY"), ":") &&
            !environment_get(&environment, "WAYLAND_DISPLAY"))
            continue;
        desktop = json_object();
        for (size_t n = 0; n < COUNT(names); n++)
            if (environment_get(&environment, names[n]))
                json_set_text(desktop, names[n], environment_get(&environment, names[n]));
    }
    return desktop;
}

int launch_describe(const struct worker *worker, const struct facts *facts, const json_t *desktop, const char *terminal,
                    const char *path) {
    AUTO_JSON json_t *description = json_deep_copy(worker->request);
    AUTO_FREE char *library_path = launch_library_path(worker, facts);
    json_t *environment = desktop ? json_deep_copy(desktop) : json_object();
    json_object_update(environment, json_object_get(worker->request, "env"));
    if (library_path)
        json_set_text(environment, "LD_LIBRARY_PATH", library_path);
    const char *preload = worker->container ? worker->container->preload : getenv(LOGIN_PREFIX "LD_PRELOAD");
    if (preload) {
        AUTO_FREE char *both = xformat("%s:%s", json_get_text_or(environment, "LD_PRELOAD", ""), preload);
        json_set_text(environment, "LD_PRELOAD", both + (*both == ':'));
    }
    json_object_set_new(description, "env", environment);
    json_set_text(description, "terminal", terminal);
    AUTO_FILE FILE *file = fopen(path, "wxe");
    return !file || json_dumpf(description, file, 0) < 0 || fflush(file) != 0 ? -errno : 0;
}

static int redirect(const char *path, int target) {
    AUTO_CLOSE int fd = open(path, (target == STDIN_FILENO ? O_RDONLY : O_RDWR) | O_NOCTTY);
    return fd < 0 || dup2(fd, target) < 0 ? fail("cannot open %s: %s", path, strerror(errno)) : 0;
}

/* Whether the descriptor is still that of gdb, our parent, and so was not named in its `run`. */
static bool is_inherited(int fd) {
    AUTO_FREE char *theirs = xformat("/proc/%d/fd/%d", getppid(), fd);
    AUTO_FREE char *ours = xformat("/proc/self/fd/%d", fd);
    return path_is_same(ours, theirs);
}

static int connect_files(const json_t *launch) {
    enum debugger debugger = schema_debugger(launch);
    const char *terminal = json_get_text(launch, "terminal");
    const char *silence = terminal && !json_get_flag(launch, "interactive") ? "/dev/null" : terminal;
    const char *paths[] = {json_get_text_or(launch, "stdin", silence), terminal, terminal};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && debugger != DEBUGGER_NONE; fd++)
        if (paths[fd] && (debugger == DEBUGGER_SERVER || is_inherited(fd)) && redirect(paths[fd], fd) < 0)
            return -1;
    /* The catcher's group is the one that has the terminal, and gets the host's signals. */
    if (json_get_flag(launch, "catch"))
        setpgid(0, getsid(0));
    return 0;
}

int launch_exec(const char *description, char **argv) {
    AUTO_JSON json_t *launch = NULL;
    AUTO_STRV struct strv command = {0};
    program_invocation_short_name = "jetson-debug";
    int r = json_read_file(description, 8 << 20, &launch);
    if (r < 0) {
        log_error("cannot read %s: %s", description, file_error(r));
        _exit(127);
    }
    /* gdb resolves the links on the way to a program. */
    bool ours =
        streq(argv[0], json_get_text(launch, "program")) || path_is_same(argv[0], json_get_text(launch, "program"));
    json_get_texts(launch, "tool_command", &command);
    strv_add(&command, ours ? json_get_text(launch, "program") : argv[0]);
    json_get_texts(ours ? launch : NULL, "script", &command);
    strv_extend(&command, argv + 1);
    /* gdb's second `run` sends no arguments unless its user gave new ones. */
    json_get_texts(ours && !argv[1] ? launch : NULL, "args", &command);
    /* These were for the debugger. */
    unsetenv("LD_PRELOAD");
    unsetenv(DESK_VARIABLE);
    JSON_MEMBERS(name, value, json_object_get(launch, "env"))
        setenv(name, json_is_string(value) ? json_string_value(value) : "", 1);
    if (connect_files(launch) == 0) {
        leader_fork();
        reset_signals();
        execv(command.items[0], command.items);
        log_error("cannot run %s: %s", command.items[0], strerror(errno));
    }
    _exit(127);
}
