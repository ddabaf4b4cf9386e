#include "debug_files.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/source_names.h"
#include "base/text.h"
#include "cli/client/board.h"
#include "elf/debug_file.h"
#include "wire/schema.h"

#define PACKAGED_SOURCES "/usr/src/debug"

enum { MAX_SEARCHED = 200000 };

/* What stands for "/" in an unpacked package. */
static char *root_of(const char *real) {
    const char *inside = strstr(real, "/usr/lib/debug");
    inside = inside ? inside : strstr(real, PACKAGED_SOURCES);
    return inside ? xstrndup(real, (size_t)(inside - real)) : path_is_folder(real) ? xstrdup(real) : path_folder(real);
}

static void add_file(struct debug_files *files, const char *path) {
    AUTO_DEBUG_FILE struct debug_file file = {0};
    AUTO_FREE char *real = debug_file_read(path, &file) ? realpath(path, NULL) : NULL;
    if (!real || !file.has_debug_info || !file.build_id || json_object_get(files->paths, file.build_id))
        return;
    json_object_set_new(files->paths, file.build_id, json_string_nocheck(real));
    if (file.shared) {
        add_file(files, UNDER(FOLDER_OF(real), file.shared));
        add_file(files, PATH("%s/%s", BRIEF(root_of(real)), file.shared));
    }
}

static void add_beside(struct debug_files *files, const char *path) {
    AUTO_FREE char *beside = debug_file_beside(path);
    files->any_beside |= beside != NULL;
    if (beside)
        add_file(files, beside);
}

void debug_files_add_beside(struct debug_files *files, const struct strv *code) {
    STRV_FOREACH(path, *code)
        add_beside(files, *path);
}

static int add_folder(struct debug_files *files, const char *named, const char *real) {
    AUTO_STRV struct strv folders = {0};
    size_t searched = 0;
    strv_add(&folders, real);
    for (size_t i = 0; i < folders.count && searched <= MAX_SEARCHED; i++)
        FOREACH_IN(path, folder_paths(folders.items[i])) {
            searched++;
            if (path_is_folder(path) && !is_one_of(basename(path), ".git CMakeFiles"))
                strv_add(&folders, path);
            else if (!is_source_name(path))
                add_file(files, path);
        }
    return searched > MAX_SEARCHED || json_object_size(files->paths) > MAX_ARGUMENTS
               ? fail("--symbols %s has more than %d files, or %d debug files. Name a smaller folder", named,
                      MAX_SEARCHED, MAX_ARGUMENTS)
               : 0;
}

static int add_named(struct debug_files *files, const char *named, const char *real) {
    AUTO_DEBUG_FILE struct debug_file file = {0};
    AUTO_FREE char *beside = debug_file_beside(real);
    if (!debug_file_read(real, &file))
        return fail("cannot use %s: %s", named, access(real, R_OK) < 0 ? strerror(errno) : "It is not an ELF file");
    bool is_whole = file.is_program && file.has_code;
    if (!is_whole && !(file.build_id && (file.has_debug_info || beside)))
        return fail("cannot use %s: it has no %s", named,
                    file.build_id ? "debug information" : "build id to find it by. Link with -Wl,--build-id");
    if (is_whole && !files->program)
        files->program = named;
    add_file(files, beside ? beside : real);
    return 0;
}

int debug_files_find(const struct options *options, struct debug_files *files) {
    files->paths = json_object();
    STRV_FOREACH(named, options->symbols) {
        AUTO_FREE char *real = realpath(*named, NULL);
        if (!real)
            return fail("cannot read %s: %s", *named, strerror(errno));
        if ((path_is_folder(real) ? add_folder : add_named)(files, *named, real) < 0)
            return -1;
        AUTO_FREE char *sources = realpath(PATH("%s" PACKAGED_SOURCES, BRIEF(root_of(real))), NULL);
        if (sources)
            strv_add_unique(&files->sources, sources);
    }
    if (options->symbols.count && path_is_folder(PACKAGED_SOURCES))
        strv_add_unique(&files->sources, PACKAGED_SOURCES);
    return options->symbols.count && !json_object_size(files->paths) && !files->program
               ? fail("%s has no file with debug information and a build id", options->symbols.items[0])
               : 0;
}

json_t *debug_files_ids(const struct debug_files *files) {
    json_t *ids = json_array();
    JSON_MEMBERS(id, path, files->paths)
        json_array_append_new(ids, json_string(id));
    return ids;
}

int debug_files_check(const struct options *options, const struct debug_files *files, const struct strv *loaded,
                      bool is_starting) {
    bool any_fits = !options->symbols.count || files->program;
    STRV_FOREACH(id, *loaded)
        any_fits |= json_object_get(files->paths, *id) != NULL;
    STRV_FOREACH(named, options->symbols) {
        AUTO_DEBUG_FILE struct debug_file file = {0};
        if (!debug_file_read(*named, &file) || !file.build_id || strv_find(loaded, file.build_id) >= 0)
            continue;
        if (file.is_program && loaded->count)
            return fail("%s is not the build that the process runs: their build ids differ. Its breakpoints would land "
                        "in the middle of instructions",
                        *named);
        if (!file.is_program && any_fits && !is_starting)
            log_warning("%s is of no library that the process has loaded so far, or of another build of one", *named);
    }
    if (any_fits)
        return 0;
    if (!is_starting && !options->force)
        return fail(
            "nothing that --symbols names has the build id of the process's program or of one of its libraries, "
            "so it is of another build%s",
            options_allow(options->allowed, "force") ? ". For a library that is loaded later, give --force" : "");
    log_warning("nothing that --symbols names has the build id of what the process has loaded so far");
    return 0;
}

void debug_files_check_crash(const struct options *options, const struct debug_files *files,
                             const struct strv *loaded) {
    bool any_fits = !options->symbols.count || !loaded->count;
    STRV_FOREACH(id, *loaded)
        any_fits |= json_object_get(files->paths, *id) != NULL;
    if (!any_fits)
        log_warning(
            "nothing that --symbols names has the build id of a file that the program had loaded, so it is not used");
}

/* A link that is left from another time does no harm, since its reader compares the build id. */
char *debug_files_link(const struct debug_files *files) {
    AUTO_FREE char *folder = path_under(BRIEF(xdg_folder("XDG_CACHE_HOME", ".cache")), "symbols");
    JSON_MEMBERS(id, path, files->paths) {
        AUTO_FREE char *link = xformat("%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
        AUTO_FREE char *draft = xformat("%s.%d", link, getpid());
        if (!path_is_same(link, json_string_value(path)) &&
            (folder_make(FOLDER_OF(link), 0700) < 0 || symlink(json_string_value(path), draft) < 0 ||
             rename(draft, link) < 0)) {
            log_error("cannot write %s: %s", link, strerror(errno));
            return NULL;
        }
    }
    if (!strpbrk(folder, ":\n"))
        return TAKE(folder);
    log_error("a debugger cannot search %s, because of its name. Set XDG_CACHE_HOME to a plain path", folder);
    return NULL;
}

int debug_files_settings(const struct debug_files *files, struct strv *commands) {
    AUTO_FREE char *folder = json_object_size(files->paths) ? debug_files_link(files) : NULL;
    if (folder)
        strv_format(commands, "set debug-file-directory %s:/usr/lib/debug", folder);
    /* A later rule for a path replaces an earlier one. */
    for (size_t i = files->sources.count; i-- > 0;)
        FOREACH_IN(path, folder_paths(files->sources.items[i])) {
            AUTO_FREE char *quoted = SWAPPED(path, "\\", "\\\\", "\"", "\\\"");
            if (streq(BRIEF(printable(path)), path))
                strv_format(commands, "set substitute-path \"" PACKAGED_SOURCES "/%s\" \"%s\"", basename(quoted),
                            quoted);
        }
    return folder || !json_object_size(files->paths) ? 0 : -1;
}

char *debug_files_source(const struct debug_files *files, const char *path) {
    const char *below = path_below(path, PACKAGED_SOURCES);
    STRV_FOREACH(folder, files->sources) {
        AUTO_FREE char *real = below ? realpath(UNDER(*folder, below), NULL) : NULL;
        if (real && path_below(real, *folder) && is_source_name(real))
            return TAKE(real);
    }
    return NULL;
}

void debug_files_free(struct debug_files *files) {
    json_decref(files->paths);
    strv_free(&files->sources);
}
