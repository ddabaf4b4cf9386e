#include "project.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/settings.h"
#include "base/text.h"

enum { FORMAT_VERSION = 1 };

struct reading {
    struct options *options;
    char *way_up; /* from the current folder to the project's */
    struct strv env;
    char *program, *cwd;
    const char *allowed;
};

/* Whoever can write to a folder above ours, as to /tmp, has no say. */
static bool has(const char *folder, const char *name) {
    AUTO_FREE char *path = path_under(folder, name);
    struct stat status;
    return stat(path, &status) == 0 && (status.st_uid == getuid() || status.st_uid == 0 || getuid() == 0);
}

static bool is_marked(const char *folder) {
    return has(folder, PROJECT_FILE) || has(folder, ".git");
}

static bool has_build_file(const char *folder) {
    return has(folder, "CMakeLists.txt") || has(folder, "meson.build") ||
           (has(folder, "Makefile") && !has(folder, "CMakeFiles"));
}

/* ctest runs a build's tests in several of its folders, which may lie outside the sources. */
static bool is_build_folder(const char *folder) {
    return has(folder, "CMakeCache.txt");
}

static char *find_above(const char *here, bool (*fits)(const char *folder)) {
    AUTO_FREE char *folder = xstrdup(here);
    while (!streq(folder, "/") && !fits(folder))
        replace(&folder, path_folder(folder));
    return streq(folder, "/") ? NULL : TAKE(folder);
}

static const char *take_path(const struct reading *reading, const char *value, char **path) {
    *path = path_under(reading->options->project, value);
    AUTO_FREE char *normal = path_normal(*path);
    AUTO_FREE char *real = realpath(*path, NULL);
    return value[0] != '/' && path_below(real ? real : normal, reading->options->project)
               ? NULL
               : "this is outside the project; give it on the command line";
}

/* Whether a setting is for this command, and nothing that was typed is against it. */
static bool applies(const struct reading *reading, const char *key) {
    const struct options *options = reading->options;
    bool launches = options_allow(reading->allowed, "stdin") && !options->attach;
    if (options->unit && is_one_of(key, "display env cwd setup send"))
        return false;
    if (streq(key, "display"))
        return launches && !options->no_display;
    if (streq(key, "software-preemption") && (!launches || options->no_software_preemption))
        return false;
    if (streq(key, "break-on-launch") && (options->no_break_on_launch || options->cpu_only))
        return false;
    return options_allow(reading->allowed, key) && !(streq(key, "on-host") && options->on_board);
}

static const char *take_setting(void *context, const char *key, const char *value) {
    struct reading *reading = context;
    struct options *options = reading->options;
    AUTO_STRV struct strv values = strv_of("board setup toolkit send program exclude env cwd", " ");
    AUTO_STRV struct strv flags = strv_of("display break-on-launch software-preemption on-host", " ");
    AUTO_FREE char *path = NULL;
    const char *fault = NULL;
    if (!*value)
        return "expected a value";
    if (streq(key, "version"))
        return strtol(value, NULL, 10) == FORMAT_VERSION ? NULL : "this is for a newer jetson-debug";
    bool is_flag = strv_find(&flags, key) >= 0;
    if ((streq(key, "send") || streq(key, "program")) && (fault = take_path(reading, value, &path)))
        return fault;
    if (streq(key, "env") && !strchr(value, '='))
        return "expected NAME=VALUE; only the command line can pass a variable of the host";
    if (is_flag ? settings_boolean(value) < 0 : strv_find(&values, key) < 0)
        return is_flag ? "expected yes or no" : "a project's file cannot set this; jetson-debug(1) lists what it can";
    if (streq(key, "program"))
        replace(&reading->program, TAKE(path));
    else if (streq(key, "exclude"))
        strv_add(&options->exclude, value);
    else if (!applies(reading, key) || (is_flag && !settings_boolean(value)))
        return NULL;
    else if (streq(key, "send"))
        strv_add(&options->project_send, path);
    else if (streq(key, "env"))
        strv_add(&reading->env, value);
    else if (streq(key, "cwd"))
        replace(&reading->cwd, path_under(reading->way_up, value));
    else
        options_default(options, key, value);
    return NULL;
}

static int read_file(struct reading *reading, const char *path) {
    AUTO_FREE char *text = NULL;
    int r = saved_read(path, 1 << 16, &text);
    AUTO_FREE char *fault = r == 0 ? settings_parse(text, take_setting, reading) : NULL;
    return r < 0 ? fail("cannot read %s: %s", path, file_error(r)) : fault ? fail("%s:%s", path, fault) : 0;
}

int project_apply(struct options *options, const char *allowed, bool takes_program) {
    const char *here = options->here = realpath(".", NULL);
    if (!here)
        return fail("the current folder is gone, or cannot be entered");
    bool (*const signs[])(const char *) = {is_marked, has_build_file, is_build_folder};
    for (size_t i = 0; i < COUNT(signs) && !options->project; i++)
        options->project = find_above(here, signs[i]);
    if (!(options->project_is_marked = options->project))
        options->project = xstrdup(here);
    if (!has(options->project, PROJECT_FILE))
        return 0;
    struct reading reading = {
        .options = options, .allowed = allowed, .way_up = path_way_up(path_below(here, options->project))};
    bool display_typed = options->display;
    int r = read_file(&reading, UNDER(options->project, PROJECT_FILE));
    /* A program of the board's own has no copy of the project to start in, unless something is sent. */
    if (reading.cwd &&
        (reading.cwd[0] == '/' || !options->remote || options->send.count || options->project_send.count))
        options_default(options, "cwd", reading.cwd);
    const char *typed = options->named_operands ? options->operands.items[0] : reading.program;
    options->display_if_any = options->display && !display_typed &&
                              !(reading.program && !options->remote && path_is_same(typed, reading.program));
    /* What was typed comes later, and so counts. */
    strv_extend(&reading.env, options->env.items);
    strv_free(&options->env);
    options->env = reading.env;
    if (takes_program && reading.program && !options->named_operands)
        strv_insert_first(&options->operands, reading.program);
    options->project_names_files = options->project_send.count || (reading.program && !options->named_operands);
    options->named_operands += takes_program && reading.program;
    FREE_ALL(reading.program, reading.cwd, reading.way_up);
    return r;
}
