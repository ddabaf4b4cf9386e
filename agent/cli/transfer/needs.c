#include "needs.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/program.h"

enum { MAX_LIBRARIES = 20000 };

struct needs_search {
    struct manifest *manifest;
    VEC(struct program_file) files;
    struct strv *code, *folders;
};

bool is_library_name(const char *path) {
    return has_suffix(path, ".so") || strstr(basename(path), ".so.");
}

static bool has_file(const char *folder, const char *name) {
    AUTO_FREE char *path = path_under(folder, name);
    return access(path, F_OK) == 0;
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

/* `path` is as the loader would open it, since its folder is $ORIGIN. False for a file that it would pass over. */
static bool queue(struct needs_search *search, const char *path, const struct program_file *needer) {
    struct program_file file = {0};
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *origin = path_folder(path);
    if (!real || search->files.count == MAX_LIBRARIES)
        return false;
    if (strv_find(search->code, real) >= 0)
        return true;
    image_read(file_open(path, NULL), path, false, &file.image);
    if (needer && (leaves_project(search->manifest->options, needer->image.path, real) ||
                   file.image.state != IMAGE_SOUND || file.image.machine != needer->image.machine)) {
        image_free(&file.image);
        return false;
    }
    run_path_expand(file.image.runpath ? NULL : file.image.rpath, origin, &file.rpath);
    strv_extend(&file.rpath, needer && needer->rpath.count < 256 ? needer->rpath.items : NULL);
    strv_add(search->code, real);
    *VEC_ADD(search->files) = file;
    return true;
}

static bool is_binary(const char *path) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* One that a script or the program may start. */
static void queue_program(struct needs_search *search, const char *name) {
    AUTO_FREE char *path = xformat("/%s", name);
    if (is_binary(path))
        queue(search, path, NULL);
}

static void find(struct needs_search *search, size_t by, const char *name) {
    /* A copy, because adding a file moves the others. */
    const struct program_file needer = search->files.items[by];
    AUTO_FREE char *origin = path_folder(needer.image.path);
    AUTO_STRV struct strv folders = {0};
    run_path_expand(strchr(name, '/') ? "." : needer.image.runpath, origin, &folders);
    strv_extend(&folders, folders.count ? NULL : needer.rpath.items);
    STRV_FOREACH(folder, folders) {
        AUTO_FREE char *path = path_under(*folder, name);
        if (access(path, F_OK) < 0)
            continue;
        if (!is_own(search, path))
            return;
        if (queue(search, path, &needer)) {
            free(manifest_add_route(search->manifest, path));
            AUTO_FREE char *real = strchr(name, '/') ? NULL : realpath(*folder, NULL);
            if (real)
                strv_add_unique(search->folders, real);
            return;
        }
    }
}

/* The loader asks for a library by its soname, whatever it was sent as. */
static void add_soname(struct needs_search *search, const struct image *image) {
    AUTO_FREE char *folder = path_folder(image->path);
    AUTO_FREE char *path = image->soname && !strchr(image->soname, '/') && is_library_name(image->soname)
                               ? path_under(folder, image->soname)
                               : NULL;
    if (path)
        manifest_put_alias(search->manifest, path, basename(image->path));
}

void needs_add_libraries(struct manifest *manifest, const char *program, struct strv *code, struct strv *folders) {
    struct needs_search search = {.manifest = manifest, .code = code, .folders = folders};
    AUTO_STRV struct strv named_in = {0};
    if (program)
        queue(&search, program, NULL);
    size_t first_named = search.files.count;
    VEC_FOREACH(entry, manifest->entries) {
        AUTO_FREE char *path =
            entry->kind != ENTRY_FOLDER && is_library_name(entry->name) ? xformat("/%s", entry->name) : NULL;
        AUTO_FREE char *folder = path ? path_folder(path) : NULL;
        if (path && entry->kind == ENTRY_FILE)
            queue(&search, path, NULL);
        if (path)
            strv_add_unique(&named_in, folder);
        else if (entry->kind == ENTRY_FILE && entry->mode & S_IXUSR)
            queue_program(&search, entry->name);
    }
    size_t last_named = search.files.count;
    for (size_t i = 0; i < search.files.count; i++)
        STRV_FOREACH(name, search.files.items[i].image.needed)
            find(&search, i, *name);
    for (size_t i = first_named; i < last_named; i++)
        add_soname(&search, &search.files.items[i].image);
    STRV_FOREACH(folder, named_in)
        strv_add_unique(folders, *folder);
    VEC_FOREACH(file, search.files) {
        image_free(&file->image);
        strv_free(&file->rpath);
    }
    free(search.files.items);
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
    AUTO_STRV struct strv words = strv_of(text, " \t\r\n\"'`(){}[],;=&|<>");
    const char *starts[] = {folder, manifest->here, ""};
    STRV_FOREACH(word, words)
        for (size_t i = 0; i < COUNT(starts) &&
                           (script == scripts->items[0] || has_suffix(script, ".sh") || has_suffix(*word, ".sh"));
             i++) {
            AUTO_FREE char *path = xformat("%s/%s", starts[i], **word == '$' ? strchrnul(*word, '/') : *word);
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
