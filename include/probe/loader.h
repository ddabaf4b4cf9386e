/* Finds shared libraries as glibc's loader would, without running it. */
#pragma once

#include "base/buffer.h"
#include "elf/image.h"

struct loader {
    const char *rootfs;
    const char *cwd;
    struct strv library_path;
    struct buffer cache;       /* ld.so.cache */
    struct strv configured;    /* the folders of ld.so.conf, for a rootfs on which ldconfig has not run */
    struct strv configured_in; /* the file that names each */
};

/* rootfs and cwd must outlive the loader. library_path is LD_LIBRARY_PATH, or null. */
struct loader loader_open(const char *rootfs, const char *library_path, const char *cwd);
void loader_close(struct loader *loader);
#define AUTO_LOADER CLEANUP(loader_close)

/* Returns the library's path, or null. rpath and runpath are folders, and may be null. A 64-bit file for this machine
 * is taken, or with machine 0 any file that is not 32-bit. */
char *loader_find(const struct loader *loader, const char *name, const struct strv *rpath, const struct strv *runpath,
                  unsigned machine);
/* Adds the paths that ld.so.cache has for a name. */
void loader_search_cache(const struct buffer *cache, const char *name, struct strv *paths);
/* Whether a library is the toolkit's libcuda, which is there to link against and drives nothing. */
bool loader_is_stub(const char *rootfs, const char *path);
/* The variable that makes the loader search a folder; failing that, if `or_file`, the file that does; or null. */
char *loader_entry_for(struct loader *loader, const char *folder, bool or_file);
