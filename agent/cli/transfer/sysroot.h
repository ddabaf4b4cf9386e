/* The host's copy of the libraries that a board's programs load, in $XDG_CACHE_HOME/jetson-debug/boards/NAME. It has no
 * links, and each path is made normal first, so nothing that a board says can lead out of it. */
#pragma once

#include "upload.h"

struct sysroot {
    struct client *client;
    const struct upload *upload; /* what came from here need not come back; may be null */
    char *folder;                /* the index and the lock */
    char *path;                  /* gdb's sysroot, inside that */
    char *scripts;               /* our own for gdb to load, beside that */
    uint64_t cap;
    bool as_root;
    pid_t pid;    /* of an attached process, whose view of the files counts */
    json_t *seen; /* by normal path, whether this run has a current copy */
};

/* These return 0, or -1 after saying why. A container, which may be null, has a folder of its own in the board's. */
int sysroot_open(struct sysroot *sysroot, struct client *client, const char *container);
int sysroot_clear(const char *board_name, const char *container);
void sysroot_close(struct sysroot *sysroot);
#define AUTO_SYSROOT CLEANUP(sysroot_close)

/* Brings these absolute paths up to date, with what gdb looks for beside them. */
void sysroot_update(struct sysroot *sysroot, const struct strv *paths);
/* Whether the update left a current copy. Where it did not, it left none. */
bool sysroot_has(const struct sysroot *sysroot, const char *path);
char *sysroot_file(const struct sysroot *sysroot, const char *path);
