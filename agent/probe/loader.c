#include "probe/loader.h"

#include <elf.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

static void read_configuration(struct loader *loader, const char *path, int depth);

static void read_included(struct loader *loader, const char *pattern, int depth) {
    AUTO_FREE char *absolute = path_under("/etc", pattern);
    AUTO_FREE char *folder = path_folder(absolute);
    FOREACH_IN(name, rootfs_names(loader->rootfs, folder))
        if (fnmatch(basename(absolute), name, 0) == 0)
            read_configuration(loader, UNDER(folder, name), depth + 1);
}

static void read_configuration(struct loader *loader, const char *path, int depth) {
    AUTO_FREE char *text = rootfs_value(loader->rootfs, path);
    FOREACH_IN(line, strv_of(text, "\n")) {
        line[strcspn(line, "#")] = '\0';
        char *entry = trim(line);
        if (after_prefix(entry, "include") && depth < 2) {
            read_included(loader, trim(entry + strlen("include")), depth);
        } else if (entry[0] == '/' && strv_find(&loader->configured, entry) < 0) {
            strv_add(&loader->configured, entry);
            strv_add(&loader->configured_in, path);
        }
    }
}

struct loader loader_open(const char *rootfs, const char *library_path, const char *cwd) {
    struct loader loader = {.rootfs = rootfs, .cwd = cwd};
    AUTO_FREE char *copy = library_path && *library_path ? xstrdup(library_path) : NULL;
    for (char *rest = copy; rest;)
        strv_add(&loader.library_path, strsep(&rest, ":;"));
    AUTO_FREE char *real = NULL;
    if (rootfs_locate(rootfs, "/etc/ld.so.cache", &real) < 0 || file_read(real, 16 << 20, &loader.cache) < 0) {
        buffer_free(&loader.cache);
        read_configuration(&loader, "/etc/ld.so.conf", 0);
    }
    return loader;
}

void loader_close(struct loader *loader) {
    strv_free(&loader->library_path);
    strv_free(&loader->configured);
    strv_free(&loader->configured_in);
    buffer_free(&loader->cache);
}

void loader_search_cache(const struct buffer *cache, const char *name, struct strv *paths) {
    static const char magic[] = "glibc-ld.so.cache1.1";
    enum { HEADER = 48, ENTRY = 24 };
    /* Before glibc 2.32 a table in an older form comes first. Offsets count from the newer one. */
    const char *start = cache->length ? memmem(cache->data, cache->length, magic, strlen(magic)) : NULL;
    size_t length = start ? cache->length - (size_t)(start - cache->data) : 0;
    if (length < HEADER)
        return;
    uint32_t count = 0;
    memcpy(&count, start + strlen(magic), sizeof count);
    for (size_t i = 0; i < min_size(count, (length - HEADER) / ENTRY) && paths->count < 16; i++) {
        uint32_t entry[3]; /* flags, name, path */
        memcpy(entry, start + HEADER + i * ENTRY, sizeof entry);
        if (entry[1] < length && entry[2] < length && strcmp(start + entry[1], name) == 0)
            strv_add(paths, start + entry[2]);
    }
}

/* The loader passes over a library for another processor, and stops at any other file, sound or not. */
static bool is_candidate(const struct loader *loader, const char *path, unsigned machine) {
    AUTO_CLOSE int fd = rootfs_open(loader->rootfs, path, NULL);
    Elf64_Ehdr header;
    if (fd < 0)
        return false;
    if (read(fd, &header, sizeof header) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return true;
    return header.e_ident[EI_CLASS] != ELFCLASS32 && (!machine || header.e_machine == machine);
}

static void add_folders(const struct loader *loader, const struct strv *folders, const char *name, struct strv *paths) {
    for (size_t i = 0; folders && i < folders->count; i++) {
        strv_take(paths, path_under(UNDER(loader->cwd, folders->items[i]), name));
    }
}

char *loader_find(const struct loader *loader, const char *name, const struct strv *rpath, const struct strv *runpath,
                  unsigned machine) {
    AUTO_STRV struct strv defaults = strv_of("/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib/x86_64-linux-gnu:"
                                             "/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib",
                                             ":");
    AUTO_STRV struct strv paths = {0};
    if (strchr(name, '/')) {
        strv_take(&paths, path_under(loader->cwd, name));
    } else {
        AUTO_STRV struct strv cached = {0};
        loader_search_cache(&loader->cache, name, &cached);
        add_folders(loader, rpath, name, &paths);
        add_folders(loader, &loader->library_path, name, &paths);
        add_folders(loader, runpath, name, &paths);
        strv_extend(&paths, cached.items);
        add_folders(loader, &loader->configured, name, &paths);
        add_folders(loader, &defaults, name, &paths);
    }
    STRV_FOREACH(path, paths)
        if (is_candidate(loader, *path, machine))
            return xstrdup(*path);
    return NULL;
}

bool loader_is_stub(const char *rootfs, const char *path) {
    AUTO_FREE char *resolved = NULL;
    return rootfs_walk(rootfs, path, NULL, NULL, &resolved) == 0 && strstr(resolved, "/stubs/libcuda.so");
}

static int find_folder(const struct strv *folders, const char *folder) {
    AUTO_FREE char *wanted = path_normal(folder);
    for (size_t i = 0; i < folders->count; i++) {
        if (streq(BRIEF(path_normal(folders->items[i])), wanted))
            return (int)i;
    }
    return -1;
}

char *loader_entry_for(struct loader *loader, const char *folder, bool or_file) {
    if (find_folder(&loader->library_path, folder) >= 0)
        return xstrdup("LD_LIBRARY_PATH");
    read_configuration(loader, "/etc/ld.so.conf", 0);
    int index = or_file ? find_folder(&loader->configured, folder) : -1;
    return index < 0 ? NULL : xstrdup(loader->configured_in.items[index]);
}
