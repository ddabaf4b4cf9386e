#include "launch.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/tree.h"

const char *launch_folder(const struct worker *worker) {
    return json_get_text_or(worker->request, "cwd",
                            access(worker->account.home, X_OK) == 0 ? worker->account.home : "/");
}

static char *compat_folder(const struct worker *worker, const struct facts *facts) {
    char *real = NULL;
    if (facts->cuda.chosen && facts->cuda.chosen->compat)
        tree_locate(worker->tree, facts->cuda.chosen->compat, &real);
    return real;
}

char *launch_library_path(const struct worker *worker, const struct facts *facts) {
    const char *asked = json_get_text(json_object_get(worker->request, "env"), "LD_LIBRARY_PATH");
    AUTO_FREE char *compat = compat_folder(worker, facts);
    if (asked && *asked && compat)
        return xformat("%s:%s", asked, compat);
    return xstrdup(compat ? compat : asked);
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

void launch_login_environment(const struct worker *worker, const struct facts *facts, const char *tmpdir,
                              struct strv *environment) {
    AUTO_ACCOUNT struct account superuser = {0};
    const struct account *account =
        geteuid() == 0 && account_find(NULL, NULL, 0, &superuser) ? &superuser : &worker->account;
    AUTO_FREE char *compat = compat_folder(worker, facts);
    AUTO_FREE char *runtime = xformat("/run/user/%u", geteuid());
    strv_format(environment, "HOME=%s", account->home);
    strv_format(environment, "USER=%s", account->name);
    strv_format(environment, "LOGNAME=%s", account->name);
    /* The server starts the program through this shell, and the account's own may be nologin. */
    strv_add(environment, "SHELL=/bin/sh");
    strv_format(environment, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:%s/bin",
                facts->cuda.chosen ? facts->cuda.chosen->path : "/usr/local/cuda");
    strv_format(environment, "TMPDIR=%s", tmpdir);
    AUTO_FREE char *guard = helper_path("fork-guard");
    strv_format(environment, "LD_PRELOAD=%s", guard);
    add_language(environment);
    if (access(runtime, W_OK) == 0)
        strv_format(environment, "XDG_RUNTIME_DIR=%s", runtime);
    if (compat)
        strv_format(environment, "LD_LIBRARY_PATH=%s", compat);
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
    json_object_set_new(description, "env", environment);
    json_set_text(description, "terminal", terminal);
    AUTO_FILE FILE *file = fopen(path, "wxe");
    return !file || json_dumpf(description, file, 0) < 0 || fflush(file) != 0 ? -errno : 0;
}

static int redirect(const char *path, int flags, int first, int last) {
    AUTO_CLOSE int fd = open(path, flags | O_NOCTTY);
    for (int target = first; target <= last; target++)
        if (fd < 0 || dup2(fd, target) < 0)
            return fail("cannot open %s: %s", path, strerror(errno));
    return 0;
}

int launch_exec(const char *description, char **argv) {
    AUTO_JSON json_t *launch = NULL;
    AUTO_STRV struct strv command = {0};
    int r = json_read_file(description, 8 << 20, &launch);
    if (r < 0) {
        log_error("cannot read %s: %s", description, file_error(r));
        _exit(127);
    }
    /* gdb's second `run` sends no arguments unless its user gave new ones. */
    strv_extend(&command, argv);
    if (command.count == 1 && streq(argv[0], json_get_text(launch, "program")))
        json_get_texts(launch, "args", &command);

    /* That was for the server. */
    unsetenv("LD_PRELOAD");
    JSON_MEMBERS(name, value, json_object_get(launch, "env"))
        setenv(name, json_is_string(value) ? json_string_value(value) : "", 1);
    const char *terminal = json_get_text_or(launch, "terminal", "/dev/null");
    const char *input =
        json_get_text_or(launch, "stdin", json_get_flag(launch, "interactive") ? terminal : "/dev/null");
    if (redirect(input, O_RDONLY, STDIN_FILENO, STDIN_FILENO) == 0 &&
        redirect(terminal, O_RDWR, STDOUT_FILENO, STDERR_FILENO) == 0) {
        reset_signals();
        execv(command.items[0], command.items);
        log_error("cannot run %s: %s", command.items[0], strerror(errno));
    }
    _exit(127);
}
