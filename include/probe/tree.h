/* Reading a board's files. `tree` is the folder that stands for "/", or null for this machine; no link leads out of
 * it. Functions that return int give 0 or a negative errno. */
#pragma once

#include <sys/stat.h>

#include "base/strv.h"

/* Called for each folder that the kernel would search, then for the file. `real` is its path on this machine. */
typedef void (*tree_visitor)(void *context, const char *path, const char *real, const struct stat *status);
/* Resolves a path as the kernel would. Gives the result as a path inside the tree. visit and resolved may be null. */
int tree_walk(const char *tree, const char *path, tree_visitor visit, void *context, char **resolved);
/* Gives a path by which this process can reach the file. */
int tree_locate(const char *tree, const char *path, char **real);

/* Gives what file_open() does. */
int tree_open(const char *tree, const char *path, struct stat *status);
int tree_stat(const char *tree, const char *path, struct stat *status);
bool tree_has(const char *tree, const char *path);
bool tree_has_file(const char *tree, const char *path);
/* Whether it has the mark that Docker or Podman leaves. */
bool tree_is_container(const char *tree);
struct strv tree_names(const char *tree, const char *path);
/* Reads a text file of at most 1 MiB. */
int tree_read(const char *tree, const char *path, char **text);
/* A file's content without surrounding space, or null. */
char *tree_value(const char *tree, const char *path);
/* The target of a link, unresolved, or null. */
char *tree_symlink(const char *tree, const char *path);
