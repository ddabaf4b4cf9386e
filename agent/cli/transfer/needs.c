#include "needs.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/program.h"

struct needs_search {
    struct manifest *manifest;
    struct strv *code, *folders;
};

bool is_library_name(const char *path) {
    return has_suffix(path, ".so") || strstr(basename(path), ".so.");
}

static bool has_file(const char *folder, const char *name) {
    return access(UNDER(folder, name), F_OK) == 0;
}

/* A cross sysroot or a compiler's own folder is the system's too, wherever it lies. */
static bool is_own(const struct needs_search *search, const char *path) {
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *folder = path_folder(path);
    const struct options *options = search->manifest->options;
    if (!real || strstr(real, "/stubs/") || has_file(folder, "libc.so.6"))
        return false;
    if (is_of_project(options, real))
        return project_file_is_own(real + strlen(options->project));
    return program_file_is_own(real) && !is_system_path(real) && !has_file(folder, "libstdc++.so.6") &&
           !has_file(folder, "libgcc_s.so.1");
}

/* What a project's file names may be someone else's, and so may its run path. */
static bool leaves_project(const struct options *options, const char *needer, const char *real) {
    AUTO_FREE char *from = realpath(needer, NULL);
    return options->project_names_files && from && path_below(from, options->project) &&
           !path_below(real, options->project);
}

static bool follows(void *context, const struct image *needer, const char *name, const char *path) {
    struct needs_search *search = context;
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *folder = realpath(FOLDER_OF(path), NULL);
    if (!real || !folder || !is_own(search, path) || leaves_project(search->manifest->options, needer->path, real))
        return false;
    free(manifest_add_route(search->manifest, path));
    if (!strchr(name, '/'))
        strv_add_unique(search->folders, folder);
    size_t known = search->code->count;
    strv_add_unique(search->code, real);
    return search->code->count > known;
}

/* Takes a physical path. Gives its soname, or null. */
static char *add_with_libraries(struct needs_search *search, const char *path) {
    strv_add_unique(search->code, path);
    AUTO_PROGRAM struct program_facts program = program_probe(
        &(struct program_query){.path = path, .cwd = search->manifest->here, .follows = follows, .context = search});
    return xstrdup(program_image(&program)->soname);
}

bool is_binary(const char *path) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

void needs_add_libraries(struct manifest *manifest, const char *program, struct strv *code, struct strv *folders) {
    struct needs_search search = {manifest, code, folders};
    AUTO_STRV struct strv named_in = {0};
    size_t named = manifest->entries.count;
    if (program)
        free(add_with_libraries(&search, program));
    for (size_t i = 0; i < named; i++) {
        /* A copy, because adding an entry moves the others. */
        const struct entry entry = manifest->entries.items[i];
        bool is_library = entry.kind != ENTRY_FOLDER && is_library_name(entry.name);
        AUTO_FREE char *path = is_library || entry.mode & S_IXUSR ? xformat("/%s", entry.name) : NULL;
        if (is_library)
            strv_add_unique(&named_in, FOLDER_OF(path));
        /* A script or the program may start any other program. */
        if (entry.kind != ENTRY_FILE || !path || streq(path, program) || (!is_library && !is_binary(path)))
            continue;
        /* The loader asks for a library by its soname, whatever it was sent as. */
        AUTO_FREE char *soname = add_with_libraries(&search, path);
        if (soname && !strchr(soname, '/') && is_library_name(soname))
            manifest_put_alias(manifest, UNDER(FOLDER_OF(path), soname), basename(path));
    }
    STRV_FOREACH(folder, named_in)
        strv_add_unique(folders, *folder);
}

bool is_script(const char *path) {
    AUTO_FREE char *interpreter = script_interpreter(path);
    return interpreter != NULL;
}

/* Gives the physical path of what a word of a script names in the project, if that is a binary or a shell script. */
static char *named_by(const struct manifest *manifest, const char *path, const char *folder) {
    AUTO_FREE char *real = has_suffix(path, ".sh") || is_binary(path) ? realpath(path, NULL) : NULL;
    AUTO_FREE char *beside = real ? path_folder(real) : NULL;
    bool is_near = real && (is_of_project(manifest->options, real) ||
                            (streq(beside, folder) && !is_system_path(real) && has_suffix(real, ".sh")));
    return is_near && !path_is_excluded(manifest->options, real) ? TAKE(real) : NULL;
}

/* A path in a script counts from its folder or the current one, and may follow a variable that stands for either. The
 * shell scripts among them join the list. */
static void add_named(struct manifest *manifest, const char *script, struct strv *scripts) {
    AUTO_FREE char *text = NULL;
    AUTO_FREE char *folder = path_folder(script);
    file_read_text(script, 1 << 20, &text);
    const char *starts[] = {folder, manifest->here, ""};
    FOREACH_IN(word, strv_of(text, " \t\r\n\"'`(){}[],;=&|<>"))
        for (size_t i = 0;
             i < COUNT(starts) && (script == scripts->items[0] || has_suffix(script, ".sh") || has_suffix(word, ".sh"));
             i++) {
            AUTO_FREE char *path = xformat("%s/%s", starts[i], *word == '$' ? strchrnul(word, '/') : word);
            AUTO_FREE char *real = named_by(manifest, path, folder);
            if (real)
                free(manifest_add_route(manifest, path));
            if (real && has_suffix(real, ".sh"))
                strv_add_unique(scripts, real);
        }
}

int needs_add_modules(struct manifest *manifest, const char *script) {
    AUTO_FREE char *folder = path_folder(script);
    AUTO_STRV struct strv scripts = {0};
    AUTO_STRV struct strv names = is_system_path(script) && !path_below(script, manifest->options->project)
                                      ? (struct strv){0}
                                      : folder_names(folder);
    strv_add(&scripts, script);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(folder, *name);
        AUTO_FREE char *real = realpath(path, NULL);
        bool inside = real && (path_below(real, folder) || path_below(real, manifest->options->project));
        bool of_python = has_suffix(*name, ".py") || is_library_name(*name) || has_file(path, "__init__.py");
        if (!inside || **name == '.' || !of_python || path_is_excluded(manifest->options, path))
            continue;
        if (manifest_add_tree(manifest, path) < 0)
            return -1;
        if (has_suffix(*name, ".py"))
            strv_add_unique(&scripts, real);
    }
    for (size_t i = 0; i < scripts.count; i++) {
        AUTO_FREE char *fault = script_fault(scripts.items[i]);
        if (fault)
            return fail("%s", fault);
        add_named(manifest, scripts.items[i], &scripts);
    }
    return 0;
}
