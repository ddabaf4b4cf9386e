#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "host_folders.h"
#include "leader.h"
#include "probe/process.h"
#include "probe/rootfs.h"
#include "rules/rules.h"
#include "wire/stdio.h"

const char *launch_folder(const struct worker *worker) {
    return worker->asked->cwd                        ? worker->asked->cwd
           : access(worker->place.folder, X_OK) == 0 ? worker->place.folder
                                                     : "/";
}

/* What any process of the session has, or null. */
static char *usual_library_path(const struct worker *worker, const struct facts *facts) {
    const char *theirs = environment_get(&worker->place.login, "LD_LIBRARY_PATH");
    AUTO_FREE char *compat = NULL;
    if (facts->cuda.chosen && facts->cuda.chosen->compat && !worker->place.target_root)
        rootfs_locate(worker->rootfs, facts->cuda.chosen->compat, &compat);
    return compat && theirs && *theirs ? xformat("%s:%s", compat, theirs) : xstrdup(compat ? compat : theirs);
}

char *launch_library_path(const struct worker *worker, const struct facts *facts, const struct launch *launch) {
    const char *asked = json_get_text(launch->variables, "LD_LIBRARY_PATH");
    AUTO_FREE char *usual = usual_library_path(worker, facts);
    if (asked && *asked && usual && *usual)
        return xformat("%s:%s", asked, usual);
    return xstrdup(usual && *usual ? usual : asked);
}

void launch_judge_library(const struct worker *worker, const struct facts *facts, const struct launch *launch,
                          const char *name, struct findings *findings) {
    AUTO_FREE char *library_path = launch_library_path(worker, facts, launch);
    CLEANUP(library_free) struct library_facts library = library_probe(worker->rootfs, library_path, name);
    rules_library(facts, &library, findings);
}

void launch_login_environment(const struct worker *worker, const struct facts *facts, const char *tmpdir,
                              struct strv *environment) {
    AUTO_FREE char *library_path = usual_library_path(worker, facts);
    /* The server starts the program through this shell, and the account's own may be nologin. */
    strv_add(environment, "SHELL=/bin/sh");
    strv_format(environment, "TMPDIR=%s", tmpdir);
    if (worker->asked->term)
        strv_format(environment, "TERM=%s", worker->asked->term);
    if (library_path)
        strv_format(environment, "LD_LIBRARY_PATH=%s", library_path);
    if (worker->place.adds_toolkit)
        strv_format(environment, "PATH=%s:%s/bin", environment_get(&worker->place.login, "PATH"),
                    facts->cuda.chosen ? facts->cuda.chosen->path : "/usr/local/cuda");
    /* What is to be preloaded is for the program, and not for its debugger. */
    STRV_FOREACH(variable, worker->place.login) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (!streq(name, "LD_PRELOAD") && !environment_get(environment, name))
            strv_add(environment, *variable);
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

int launch_describe(const struct worker *worker, const struct facts *facts, const struct launch *launch,
                    json_t *desktop, const struct launch_files *files, const char *path) {
    AUTO_FREE char *library_path = launch_library_path(worker, facts, launch);
    json_t *environment = desktop ? json_copy(desktop) : json_object();
    json_object_update(environment, launch->variables);
    if (library_path)
        json_set_text(environment, "LD_LIBRARY_PATH", library_path);
    const char *preload = environment_get(&worker->place.login, "LD_PRELOAD");
    if (preload) {
        AUTO_FREE char *both = xformat("%s:%s", json_get_text_or(environment, "LD_PRELOAD", ""), preload);
        json_set_text(environment, "LD_PRELOAD", both + (*both == ':'));
    }
    AUTO_JSON json_t *description =
        json_pack("{sosososos[ooo]sbsb}", "tool", json_texts(&launch->tool), "command", json_texts(&launch->command),
                  "arguments", json_texts(&worker->asked->args), "variables", environment, "paths",
                  json_text(files->paths[0]), json_text(files->paths[1]), json_text(files->paths[2]),
                  "keeps_redirections", files->keeps_redirections, "joins_session_group", files->joins_session_group);
    json_object_set_new(description, "stops_first", json_boolean(files->stops_first));
    json_set_text(description, "tree", worker->asked->tree);
    json_object_set_new(description, "host_folders", json_texts(&worker->asked->host_folders));
    AUTO_FILE FILE *file = fopen(path, "wxe");
    return !file || json_dumpf(description, file, 0) < 0 || fflush(file) != 0 ? -errno : 0;
}

static int redirect(const char *path, int target) {
    AUTO_CLOSE int fd = open(path, (target == STDIN_FILENO ? O_RDONLY : O_RDWR) | O_NOCTTY);
    return fd < 0 || dup2(fd, target) < 0 ? fail("cannot open %s: %s", path, strerror(errno)) : 0;
}

/* Whether the descriptor is still that of gdb, our parent, and so was not named in its `run`. */
static bool is_inherited(int fd) {
    return path_is_same(PATH("/proc/self/fd/%d", fd), PATH("/proc/%d/fd/%d", getppid(), fd));
}

static int connect_files(const json_t *paths, bool keeps_redirections) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        const char *path = json_string_value(json_array_get(paths, (size_t)fd));
        if (path && (!keeps_redirections || is_inherited(fd)) && redirect(path, fd) < 0)
            return -1;
    }
    return 0;
}

int launch_exec(const char *description, char **argv) {
    AUTO_JSON json_t *launch = NULL;
    AUTO_STRV struct strv words = {0};
    program_invocation_short_name = "jetson-debug";
    int r = json_read_file(description, 8 << 20, &launch);
    if (r < 0) {
        log_error("cannot read %s: %s", description, file_error(r));
        _exit(127);
    }
    /* gdb resolves the links on the way to a program. */
    const char *program = json_string_value(json_array_get(json_object_get(launch, "command"), 0));
    bool ours = program && (streq(argv[0], program) || path_is_same(argv[0], program));
    json_get_texts(launch, "tool", &words);
    json_get_texts(ours ? launch : NULL, "command", &words);
    strv_extend(&words, argv + ours);
    /* gdb's second `run` sends no arguments unless its user gave new ones. */
    json_get_texts(ours && !argv[1] ? launch : NULL, "arguments", &words);
    /* These were for the debugger. */
    unsetenv("LD_PRELOAD");
    unsetenv(REQUESTS_VARIABLE);
    JSON_MEMBERS(name, value, json_object_get(launch, "variables"))
        setenv(name, json_is_string(value) ? json_string_value(value) : "", 1);
    if (connect_files(json_object_get(launch, "paths"), json_get_flag(launch, "keeps_redirections")) == 0) {
        if (json_get_flag(launch, "joins_session_group"))
            setpgid(0, getsid(0));
        AUTO_STRV struct strv folders = {0};
        json_get_texts(launch, "host_folders", &folders);
        if (folders.count && json_get_text(launch, "tree"))
            host_folders_enter(json_get_text(launch, "tree"), &folders, FOLDER_OF(description));
        leader_fork();
        reset_signals();
        if (json_get_flag(launch, "stops_first"))
            raise(SIGSTOP);
        execv(words.items[0], words.items);
        log_error("cannot run %s: %s", words.items[0], strerror(errno));
    }
    _exit(127);
}
