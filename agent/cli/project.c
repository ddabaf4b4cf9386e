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
    char *program;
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

static const char *take_setting(void *context, const char *key, const char *value) {
    struct reading *reading = context;
    struct options *options = reading->options;
    AUTO_STRV struct strv values = strv_of("board setup toolkit", " ");
    AUTO_STRV struct strv flags = strv_of("display break-on-launch software-preemption on-host", " ");
    AUTO_FREE char *path = NULL;
    const char *fault = NULL;
    if (!*value)
        return "expected a value";
    if (streq(key, "version"))
        return strtol(value, NULL, 10) == FORMAT_VERSION ? NULL : "this is for a newer jetson-debug";
    if (streq(key, "send") && !(fault = take_path(reading, value, &path)))
        strv_add(&options->project_send, path);
    else if (streq(key, "program") && !(fault = take_path(reading, value, &path)))
        replace(&reading->program, TAKE(path));
    else if (fault)
        return fault;
    else if (streq(key, "exclude"))
        strv_add(&options->exclude, value);
    else if (streq(key, "env") && strchr(value, '='))
        strv_add(&reading->env, value);
    else if (streq(key, "env"))
        return "expected NAME=VALUE; only the command line can pass a variable of the host";
    else if (streq(key, "cwd"))
        options_default(options, key, path = path_under(reading->way_up, value));
    else if (streq(key, "on-host") && options->on_board)
        return NULL;
    else if (strv_find(&values, key) >= 0 || (strv_find(&flags, key) >= 0 && settings_boolean(value) == 1))
        options_default(options, key, value);
    else if (strv_find(&flags, key) < 0)
        return "a project's file cannot set this; jetson-debug(1) lists what it can";
    else if (settings_boolean(value) < 0)
        return "expected yes or no";
    return NULL;
}

static int read_file(struct reading *reading, const char *path) {
    AUTO_FREE char *text = NULL;
    int r = saved_read(path, 1 << 16, &text);
    AUTO_FREE char *fault = r == 0 ? settings_parse(text, take_setting, reading) : NULL;
    return r < 0 ? fail("cannot read %s: %s", path, file_error(r)) : fault ? fail("%s:%s", path, fault) : 0;
}

int project_apply(struct options *options, bool takes_program) {
    const char *here = options->here = realpath(".", NULL);
    if (!here)
        return fail("the current folder is gone, or cannot be entered");
    if (!(options->project = find_above(here, is_marked)) && !(options->project = find_above(here, has_build_file)))
        options->project = xstrdup(here);
    if (!has(options->project, PROJECT_FILE))
        return 0;
    AUTO_FREE char *path = path_under(options->project, PROJECT_FILE);
    struct reading reading = {.options = options, .way_up = path_way_up(path_below(here, options->project))};
    int r = read_file(&reading, path);
    /* What was typed comes later, and so counts. */
    strv_extend(&reading.env, options->env.items);
    strv_free(&options->env);
    options->env = reading.env;
    if (takes_program && reading.program && !options->named_operands)
        strv_insert_first(&options->operands, reading.program);
    options->project_names_files = options->project_send.count || (reading.program && !options->named_operands);
    options->named_operands += takes_program && reading.program;
    free(reading.program);
    free(reading.way_up);
    return r;
}
