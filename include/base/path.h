/* Paths as text. Only the functions from path_unused() to path_is_same() look at the system. */
#pragma once

#include <limits.h>

#include "base/strv.h"

/* A path or name that is needed only as an argument. It lasts until the end of the expression, and is not to be freed.
 * One that is too long for the system stays too long. BRIEF() takes an allocated one. */
#define BRIEF(allocated) (path_brief(allocated).text)
#define PATH(...) BRIEF(xformat(__VA_ARGS__))
#define UNDER(folder, path) BRIEF(path_under(folder, path))
#define FOLDER_OF(path) BRIEF(path_folder(path))
#define QUOTED(path) BRIEF(shell_quote(path))
struct brief_path {
    char text[PATH_MAX + 1];
};
struct brief_path path_brief(char *allocated);

char *path_folder(const char *path);
/* The path itself when it is absolute, else folder/path. */
char *path_under(const char *folder, const char *path);
/* An absolute path without "//", "." or "..". It cannot climb above "/". */
char *path_normal(const char *path);
/* What follows the folder and its slash in a normal path, which is nothing for the folder itself; null if it is not
 * below it. */
const char *path_below(const char *path, const char *folder);
/* The way back from a plain or empty path: "." or "../..". */
char *path_way_up(const char *path);
/* Whether a path is relative and has no empty, "." or ".." part. */
bool path_is_plain(const char *path);
/* Whether a plain path has a part that starts with a dot. */
bool path_is_hidden(const char *path);
/* The path itself if nothing has that name, else the first free one of PATH.1, PATH.2 and so on. */
char *path_unused(const char *path);
char *path_absolute(const char *path);
/* A symbolic link's target, or null. */
char *path_of_symlink(const char *link);
/* Adds each executable of this name on PATH, in order. */
void path_search(struct strv *found, const char *name);
/* Whether anything has that name, be it a dangling link; and whether that is a folder, and no link to one. */
bool path_exists(const char *path);
bool path_is_folder(const char *path);
/* Whether both lead to one file. */
bool path_is_same(const char *one, const char *other);
/* The absolute path that an argument is, or has after a =; else null. */
const char *path_in_argument(const char *argument);
