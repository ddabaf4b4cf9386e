#include "command.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"

#define MARK "jetson-debug-environment"
enum { SETUP_TIMEOUT_MS = 60000, MAX_INTERPRETERS = 4 };

/* The request's own variables stand, but its library path goes on with the script's. */
static void take_variable(json_t *variables, const struct strv *login, const char *entry) {
    AUTO_STRV struct strv of_shell = strv_of("_ SHLVL PWD OLDPWD TMPDIR", " ");
    AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
    const char *value = after_prefix(entry + strlen(name), "=");
    const char *asked = json_get_text(variables, name);
    AUTO_FREE char *both = asked && streq(name, "LD_LIBRARY_PATH") ? xformat("%s:%s", asked, value) : NULL;
    if (value && is_utf8(entry) && strv_find(login, entry) < 0 && strv_find(&of_shell, name) < 0 && (both || !asked))
        json_set_text(variables, name, both ? both : value);
}

static bool source_setup(const struct worker *worker, const struct facts *facts, struct launch *launch) {
    const char *script = worker->asked->setup;
    AUTO_STRV struct strv login = {0};
    AUTO_BUFFER struct buffer output = {0};
    AUTO_FREE char *path = after_prefix(script, "~/") ? path_under(worker->account.home, script + 2)
                                                      : path_under(launch_folder(worker), script);
    AUTO_FREE char *fault = script_fault(path);
    if (fault)
        return REFUSED("not-ready", NULL, "%s", fault);
    /* With no arguments left, since ROS's scripts pass theirs on. */
    char line[] = "file=$1; shift; . \"$file\" && printf '\\0" MARK "\\0' && exec /usr/bin/env -0";
    char *argv[] = {"/bin/bash", "-c", line, "setup", path, NULL};
    launch_login_environment(worker, facts, scratch_place(), &login);
    int r = spawn_capture((struct spawn){.argv = argv, .env = login.items, .cwd = launch_folder(worker)}, NULL,
                          SETUP_TIMEOUT_MS, &output);
    const char *at = r == 0 && output.length ? memmem(output.data, output.length, "\0" MARK, sizeof "\0" MARK) : NULL;
    AUTO_FREE char *failure = at ? NULL : spawn_failure(r, &output);
    if (failure)
        worker_refuse("not-ready", NULL, "The set-up script %s failed: %s", path, failure);
    for (at = at ? at + sizeof "\0" MARK : NULL; at && at < output.data + output.length; at += strlen(at) + 1)
        take_variable(launch->variables, &login, at);
    return !failure;
}

static char *find_on_path(const struct worker *worker, const struct facts *facts, const struct launch *launch,
                          const char *name) {
    AUTO_STRV struct strv login = {0};
    launch_login_environment(worker, facts, "/tmp", &login);
    const char *usual = environment_get(&login, "PATH");
    const char *path = json_get_text_or(launch->variables, "PATH", usual ? usual : "/usr/bin:/bin");
    FOREACH_IN(folder, strv_of(strchr(name, '/') ? "." : path, ":")) {
        AUTO_FREE char *candidate = path_under(UNDER(launch_folder(worker), folder), name);
        if (strchr(name, '/') || access(candidate, X_OK) == 0)
            return TAKE(candidate);
    }
    worker_refuse("not-ready", NULL, "There is no %s on the %s's PATH (%s). Install it, or give its path", name,
                  worker->place.name, path);
    return NULL;
}

/* gdb is better off starting the interpreter than following env into it. */
static void put_interpreter(const char *line, struct strv *command) {
    AUTO_STRV struct strv words = strv_of(line, " \t");
    size_t first = words.count > 1 && streq(basename(words.items[0]), "env") ? 1 + streq(words.items[1], "-S") : 0;
    first = first < words.count && words.items[first][0] != '-' && !strchr(words.items[first], '=') ? first : 0;
    for (size_t i = words.count; i-- > first;)
        strv_insert_first(command, words.items[i]);
}

static bool find_program(const struct worker *worker, const struct facts *facts, struct launch *launch) {
    struct strv *command = &launch->command;
    const char *asked = worker->asked->program;
    const char *at_home = after_prefix(asked, "~/");
    strv_take(command, at_home              ? path_under(worker->account.home, at_home)
                       : strchr(asked, '/') ? path_under(worker->place.folder, asked)
                                            : xstrdup(asked));
    for (int depth = 0;; depth++) {
        char *path = find_on_path(worker, facts, launch, command->items[0]);
        if (!path)
            return false;
        replace(&command->items[0], path);
        AUTO_FREE char *fault = script_fault(path);
        if (fault)
            return REFUSED("not-ready", NULL, "%s", fault);
        AUTO_FREE char *line = depth < MAX_INTERPRETERS ? script_interpreter(path) : NULL;
        if (!line)
            return true;
        put_interpreter(line, command);
    }
}

/* DT_RPATH goes before the library path, so a copy that is installed on the board could win over the one that was
 * sent. A library that is loaded first wins over both. */
static void prefer_sent_libraries(const char *tree, const struct program_facts *program, json_t *variables) {
    AUTO_STRV struct strv folders = strv_of(tree ? json_get_text(variables, "LD_LIBRARY_PATH") : NULL, ":");
    AUTO_STRV struct strv preloads = strv_of(json_get_text(variables, "LD_PRELOAD"), ": ");
    for (size_t i = 1; i < program->files.count; i++)
        STRV_FOREACH(folder, folders) {
            const char *found = program->files.items[i].image.path;
            AUTO_FREE char *sent = path_under(*folder, basename(found));
            if (path_below(*folder, tree) && !path_below(found, tree) && access(sent, F_OK) == 0) {
                strv_add(&preloads, sent);
                break;
            }
        }
    AUTO_FREE char *list = strv_join(&preloads, ":");
    if (*list)
        json_set_text(variables, "LD_PRELOAD", list);
}

bool command_resolve(const struct worker *worker, const struct facts *facts, bool launching, struct launch *launch,
                     struct program_facts *program) {
    const struct job_description *asked = worker->asked;
    launch->variables = asked->env ? json_copy(asked->env) : json_object();
    if ((asked->setup && !source_setup(worker, facts, launch)) || !find_program(worker, facts, launch))
        return false;
    AUTO_FREE char *library_path = launch_library_path(worker, facts, launch);
    *program = program_probe(&(struct program_query){.path = launch->command.items[0],
                                                     .cwd = launch_folder(worker),
                                                     .library_path = library_path,
                                                     .launching = launching,
                                                     .sha256 = launch_is_script(launch) ? NULL : asked->sha256});
    prefer_sent_libraries(asked->tree, program, launch->variables);
    return true;
}
