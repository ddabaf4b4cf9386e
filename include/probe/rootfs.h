/* Reading a board's files. `rootfs` is the folder that stands for "/", or null for this machine; no link leads out of
 * it. Functions that return int give 0 or a negative errno. */
#pragma once

#include <sys/stat.h>

#include "base/strv.h"

/* Called for each folder that the kernel would search, then for the file. `real` is its path on this machine. */
typedef void (*tree_visitor)(void *context, const char *path, const char *real, const struct stat *status);
/* Resolves a path as the kernel would. Gives the result as a path inside the rootfs. visit and resolved may be null. */
int rootfs_walk(const char *rootfs, const char *path, tree_visitor visit, void *context, char **resolved);
/* Gives a path by which this process can reach the file. */
int rootfs_locate(const char *rootfs, const char *path, char **real);

/* Gives what file_open() does. */
int rootfs_open(const char *rootfs, const char *path, struct stat *status);
int rootfs_stat(const char *rootfs, const char *path, struct stat *status);
bool rootfs_has(const char *rootfs, const char *path);
bool rootfs_has_file(const char *rootfs, const char *path);
/* Whether it has the mark that Docker or Podman leaves. */
bool rootfs_is_container(const char *rootfs);
struct strv rootfs_names(const char *rootfs, const char *path);
/* Reads a text file of at most 1 MiB. */
int rootfs_read(const char *rootfs, const char *path, char **text);
/* A file's content without surrounding space, or null. */
char *rootfs_value(const char *rootfs, const char *path);
/* The target of a link, unresolved, or null. */
char *rootfs_symlink(const char *rootfs, const char *path);
