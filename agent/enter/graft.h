/* A file or folder of the board, carried into another namespace of mounts. A plain bind mount cannot cross from one to
 * the other. A failure sets errno. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct graft {
    char *target;
    bool writable, is_folder;
    int handle;
    /* Before Linux 5.2 there is no handle, and the file system is mounted once more from its disk. */
    dev_t disk;
    char *type, *path_on_disk;
};

/* On the board. */
bool graft_take(struct graft *graft, const char *source);
/* In the other namespace. The target and `workplace` are on a file system of ours that allows device nodes. */
bool graft_put(const struct graft *graft, const char *workplace);

/* Finds in /proc/PID/mountinfo's text the type of the file system that has a resolved path, and its path there. */
bool graft_locate(struct graft *graft, const char *mounts, const char *path);
