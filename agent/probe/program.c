#include "probe/program.h"

#include <elf.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/loader.h"
#include "probe/rootfs.h"

enum { MAX_FILES = 20000 };

struct library_search {
    const struct program_query *query;
    struct program_facts *program;
    struct loader loader;
    struct loader beside; /* for what lies beside a program that is outside the rootfs */
    char *origin;
    json_t *loaded; /* by name, the index of its file, or -1 */
};

static unsigned board_machine(const struct program_query *query) {
    AUTO_IMAGE struct image native = {0};
    const char *path = query->rootfs ? "/bin/sh" : "/proc/self/exe";
    image_read(rootfs_open(query->rootfs, path, NULL), path, false, &native);
    return native.state == IMAGE_SOUND ? native.machine : query->jetson ? EM_AARCH64 : 0;
}

/* A plug-in of one's own often starts with the name of the library that it is for. */
static bool has_nvidias_name(const char *path) {
    return fnmatch(
               "lib@(@(cuda|cudart|cublas?(Lt)|cudnn|cufft?(w)|curand|cusolver?(Mg)|cusparse?(Lt)|npp[cs]|nvjpeg|nccl|"
               "nvinfer?(_plugin|_vc_plugin|_lean|_dispatch)).so|cudnn_@(adv|cnn|ops|graph.|engines_|heuristic.)|"
               "nppi|nvinfer_builder_resource)*",
               basename(path), FNM_EXTMATCH) == 0;
}

/* The system's folders, and those of them that hold only other people's libraries. */
#define LIBRARY_FOLDERS "lib|lib64|usr/lib|usr/lib64|usr/local/cuda*|opt/nvidia"
#define SYSTEM_FOLDERS LIBRARY_FOLDERS "|bin|dev|etc|nix|opt|proc|sbin|snap|sys|usr"

bool is_system_path(const char *path) {
    return fnmatch("/@(" SYSTEM_FOLDERS ")?(/*)", path, FNM_EXTMATCH) == 0;
}

bool program_file_is_own(const char *path) {
    return fnmatch("/@(" LIBRARY_FOLDERS ")/*", path, FNM_EXTMATCH) != 0 && !has_nvidias_name(path);
}

/* A sysroot for cross-compiling has the board's folders below its own. */
bool project_file_is_own(const char *name_in_project) {
    const char *in_sysroot = strstr(name_in_project, "/usr/");
    bool of_toolkit = strstr(name_in_project, "/targets/") && has_nvidias_name(name_in_project);
    return (!in_sysroot || !(after_prefix(in_sysroot, "/usr/local/cuda") || strstr(in_sysroot, "-linux-gnu/"))) &&
           !of_toolkit && !after_prefix(basename(name_in_project), "libcuda.so");
}

static void run_path_expand(const char *list, const char *origin, struct strv *folders) {
    FOREACH_IN(entry, strv_of(list, ":")) {
        const char *rest = after_prefix(entry, "$ORIGIN");
        if (!rest)
            rest = after_prefix(entry, "${ORIGIN}");
        if (folders->count < 256)
            strv_format(folders, "%s%s", rest ? origin : "", rest ? rest : entry);
    }
}

static char *origin_of(const struct library_search *search, size_t index) {
    return index ? path_folder(search->program->files.items[index].image.path) : xstrdup(search->origin);
}

static void add_file(struct library_search *search, const char *rootfs, const char *path,
                     const struct strv *inherited) {
    struct program_file file = {.own = !search->program->files.count || program_file_is_own(path)};
    image_read(rootfs_open(rootfs, path, NULL), path, file.own && !search->query->follows, &file.image);
    if (has_nvidias_name(path))
        rootfs_walk(rootfs, path, NULL, NULL, &file.resolved);
    size_t index = search->program->files.count;
    *VEC_ADD(search->program->files) = file;
    if (file.image.soname && !json_object_get(search->loaded, file.image.soname))
        json_object_set_new_nocheck(search->loaded, file.image.soname, json_integer((json_int_t)index));
    AUTO_FREE char *origin = origin_of(search, index);
    struct strv *rpath = &search->program->files.items[index].rpath;
    if (!file.image.runpath)
        run_path_expand(file.image.rpath, origin, rpath);
    if (inherited && inherited->count < 256)
        strv_extend(rpath, inherited->items);
}

static void load(struct library_search *search, size_t by, const char *name) {
    struct program_facts *program = search->program;
    /* A copy, because adding a file moves the others. */
    const struct program_file needer = program->files.items[by];
    AUTO_FREE char *origin = origin_of(search, by);
    AUTO_STRV struct strv runpath = {0};
    run_path_expand(needer.image.runpath, origin, &runpath);
    const struct strv *rpath = needer.image.runpath ? NULL : &needer.rpath;

    const char *rootfs = search->loader.rootfs;
    AUTO_FREE char *path = loader_find(&search->loader, name, rpath, &runpath, needer.image.machine);
    if (!path && rootfs) {
        path = loader_find(&search->beside, name, rpath, &runpath, needer.image.machine);
        if (path && !program_file_is_own(path))
            replace(&path, NULL);
        rootfs = NULL;
    }
    if (path && search->query->follows && !search->query->follows(search->query->context, &needer.image, name, path))
        replace(&path, NULL);
    json_object_set_new_nocheck(search->loaded, name, json_integer(path ? (json_int_t)program->files.count : -1));
    if (!path) {
        strv_format(&program->missing, "%s is not found (%s needs it)", name, basename(needer.image.path));
        return;
    }
    add_file(search, rootfs, path, &needer.rpath);
    const struct image *image = &program->files.items[program->files.count - 1].image;
    if (image->state != IMAGE_SOUND)
        strv_format(&program->missing, "%s: %s", path, image->fault);
    else if (loader_is_stub(rootfs, path))
        strv_format(&program->missing, "%s is the toolkit's stub; take its folder off the library path and the RPATH",
                    path);
}

static void compare_versions(struct library_search *search, const struct image *needer) {
    STRV_FOREACH(entry, needer->versions_needed) {
        const char *version = strrchr(*entry, ' ') + 1;
        AUTO_FREE char *name = xstrndup(*entry, (size_t)(version - 1 - *entry));
        json_int_t index = json_get_number(search->loaded, name);
        const struct image *library = index > 0 ? &search->program->files.items[index].image : NULL;
        if (library && library->versions_defined.count && strv_find(&library->versions_defined, version) < 0) {
            strv_format(&search->program->missing, "%s lacks version %s (%s needs it)", library->path, version,
                        basename(needer->path));
            search->program->needs_newer_system = true;
        }
    }
}

static void load_all(struct library_search *search) {
    struct program_facts *program = search->program;
    const char *interpreter = search->query->follows ? NULL : program_image(program)->interpreter;
    if (interpreter && !rootfs_has_file(search->loader.rootfs, interpreter))
        strv_format(&program->missing, "%s, the program's loader, is not found", interpreter);
    else if (interpreter)
        add_file(search, search->loader.rootfs, interpreter, NULL);
    if (search->query->opens)
        strv_add(&program->files.items[0].image.needed, search->query->opens);
    for (size_t i = 0; i < program->files.count && i < MAX_FILES; i++)
        STRV_FOREACH(name, program->files.items[i].image.needed)
            if (!json_object_get(search->loaded, *name))
                load(search, i, *name);
    VEC_FOREACH(file, program->files)
        compare_versions(search, &file->image);
}

struct program_facts program_probe(const struct program_query *query) {
    struct program_facts program = {.board_machine = query->follows ? 0 : board_machine(query),
                                    .launching = query->launching};
    AUTO_FREE char *resolved = realpath(query->path, NULL);
    AUTO_FREE char *origin = path_folder(resolved ? resolved : query->path);
    AUTO_JSON json_t *loaded = json_object();
    struct library_search search = {.query = query,
                                    .program = &program,
                                    .loader = query->follows
                                                  ? (struct loader){.cwd = query->cwd}
                                                  : loader_open(query->rootfs, query->library_path, query->cwd),
                                    .beside = {.cwd = query->cwd},
                                    .origin = origin,
                                    .loaded = loaded};
    add_file(&search, NULL, query->path, NULL);
    const struct image *image = program_image(&program);
    if (image->state == IMAGE_SOUND && image->wide)
        load_all(&search);
    loader_close(&search.loader);

    struct digest digest;
    if (query->launching && access(query->path, X_OK) < 0)
        program.execute_error = -errno;
    if (query->sha256 && digest_file(query->path, &digest) == 0)
        program.copy = strcasecmp(digest.hex, query->sha256) == 0 ? COPY_SAME : COPY_DIFFERS;
    return program;
}

void program_free(struct program_facts *program) {
    VEC_FOREACH(file, program->files) {
        image_free(&file->image);
        strv_free(&file->rpath);
        free(file->resolved);
    }
    free(program->files.items);
    strv_free(&program->missing);
    *program = (struct program_facts){0};
}

char *script_interpreter(const char *path) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    char line[256] = "";
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || after_prefix(line, "\177ELF"))
        return NULL;
    line[strcspn(line, "\r\n")] = '\0';
    const char *named = after_prefix(after_prefix(line, "\xef\xbb\xbf") ? line + 3 : line, "#!");
    return xstrdup(named && named[strspn(named, " \t")] ? named + strspn(named, " \t")
                   : has_suffix(path, ".py")            ? "python3"
                   : has_suffix(path, ".sh")            ? "bash"
                                                        : NULL);
}

char *script_fault(const char *path) {
    AUTO_FREE char *interpreter = script_interpreter(path);
    AUTO_STRV struct strv shells = strv_of("sh bash dash zsh ksh", " ");
    AUTO_FREE char *text = NULL;
    bool of_shell = false;
    FOREACH_IN(word, strv_of(interpreter, " \t"))
        of_shell |= strv_find(&shells, basename(word)) >= 0;
    const char *end = of_shell && file_read_text(path, 1 << 20, &text) == 0 ? strchr(text, '\n') : NULL;
    if (!end || end == text || end[-1] != '\r')
        return NULL;
    return xformat("%s has Windows line ends (CRLF), which a shell takes for a part of each command. Convert it with: "
                   "sed -i 's/\\r$//' %s",
                   path, QUOTED(path));
}

const struct image *program_image(const struct program_facts *program) {
    return &program->files.items[0].image;
}
