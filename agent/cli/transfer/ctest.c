#include "ctest.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/mentions.h"
#include "needs.h"
#include "probe/process.h"

#define CACHE "CMakeCache.txt"

/* Goes up to the top of the build, and gathers ctest's lists of tests on the way. */
static char *find_build(const char *start, struct buffer *lists) {
    for (AUTO_FREE char *folder = realpath(start, NULL); folder && folder[1]; replace(&folder, path_folder(folder))) {
        FOREACH_IN(path, folder_paths(folder))
            if (streq(basename(path), "CTestTestfile.cmake") || fnmatch("*_tests*.cmake", basename(path), 0) == 0) {
                AUTO_FREE char *text = file_text(path);
                buffer_add_text(lists, text ? text : "");
            }
        if (path_exists(UNDER(folder, CACHE)))
            return TAKE(folder);
    }
    return NULL;
}

static char *source_of(const char *build) {
    static const char key[] = "\nCMAKE_HOME_DIRECTORY:INTERNAL=";
    AUTO_FREE char *cache = file_text(UNDER(build, CACHE));
    const char *value = cache ? after_prefix(strstr(cache, key), key) : NULL;
    return value ? realpath(BRIEF(xstrndup(value, strcspn(value, "\r\n"))), NULL) : NULL;
}

/* A list has it as ENVIRONMENT "A=1;B=2", or without the quotes. */
static bool is_listed(const char *lists, const char *setting) {
    for (const char *at = lists; (at = strstr(at, setting)); at++)
        if (at > lists && strchr("\"; [", at[-1]) && strchr("\"; ])", at[strlen(setting)]))
            return true;
    return false;
}

/* /proc shows the variables that ctest was started with, so what differs from those is the test's. One that a test
 * sets to the value which the host has anyway is found in the lists. TMPDIR is the session's. */
static void find_variables(const char *lists, struct strv *variables) {
    AUTO_STRV struct strv inherited = {0};
    process_environment(getppid(), &inherited);
    for (char **setting = environ; inherited.count && *setting; setting++)
        if (strchr(*setting, '=') && !after_prefix(*setting, "TMPDIR=") &&
            (strv_find(&inherited, *setting) < 0 || is_listed(lists, *setting)))
            strv_add(variables, *setting);
}

void ctest_find(const struct options *options, const char *program, struct ctest *ctest) {
    AUTO_FREE char *caller = process_name(NULL, getppid());
    AUTO_BUFFER struct buffer lists = {0};
    if (!streq(caller, "ctest"))
        return;
    AUTO_FREE char *of_program = options->remote ? NULL : find_build(FOLDER_OF(program), &lists);
    AUTO_FREE char *of_folder = find_build(options->here, &lists);
    const char *build = of_program ? of_program : of_folder;
    find_variables(buffer_text(&lists), &ctest->variables);
    if (build && (ctest->source = source_of(build)))
        ctest->build = xstrdup(build);
}

/* What only a build needs, other builds, and the programs of the other tests. */
static bool is_no_data(const char *path) {
    const char *name = basename(path);
    return is_one_of(name, "CMakeFiles Testing _deps Makefile compile_commands.json " CACHE) ||
           has_suffix(name, ".o") || has_suffix(name, ".a") || has_suffix(name, ".cmake") ||
           has_suffix(name, ".ninja") || path_exists(UNDER(path, CACHE)) ||
           (!is_library_name(name) && access(path, X_OK) == 0 && is_binary(path));
}

static bool is_in_suite(const struct ctest *ctest, const char *real) {
    return real && (path_below(real, ctest->source) || path_below(real, ctest->build));
}

/* The paths in an argument or a variable. One that the test is to make has only its folder. */
static void find_paths(const struct ctest *ctest, const char *text, struct strv *paths) {
    FOREACH_IN(part, strv_of(text, "=:,")) {
        AUTO_FREE char *real = realpath(part, NULL);
        AUTO_FREE char *folder = real || *part != '/' ? NULL : realpath(FOLDER_OF(part), NULL);
        const char *path = real ? real : folder;
        if (is_in_suite(ctest, path) &&
            !path_is_hidden(path + strlen(path_below(path, ctest->build) ? ctest->build : ctest->source)))
            strv_add_unique(paths, path);
    }
}

int ctest_add_data(const struct ctest *ctest, const struct strv *code, struct manifest *manifest) {
    const struct options *options = manifest->options;
    AUTO_STRV struct strv paths = {0};
    int r = 0;
    /* Whoever names the files has said it all. */
    if (!ctest->build || options->send.count || options->project_send.count)
        return 0;
    find_paths(ctest, ".", &paths);
    for (size_t i = 1; i < options->operands.count; i++)
        find_paths(ctest, options->operands.items[i], &paths);
    STRV_FOREACH(variable, ctest->variables)
        find_paths(ctest, *variable, &paths);
    const char *tops[] = {ctest->source, ctest->build};
    for (size_t i = 0; i < COUNT(tops); i++)
        if (files_mention(code, tops[i]))
            strv_add_unique(&paths, tops[i]);
    manifest->passes_over = is_no_data;
    STRV_FOREACH(path, paths)
        if (r == 0 && !path_is_excluded(options, *path))
            r = manifest_add_tree(manifest, *path);
    manifest->passes_over = NULL;
    return r;
}

void ctest_free(struct ctest *ctest) {
    FREE_ALL(ctest->source, ctest->build);
    strv_free(&ctest->variables);
}
