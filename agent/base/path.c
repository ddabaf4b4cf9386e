#include "base/path.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

struct brief_path path_brief(char *allocated) {
    struct brief_path brief;
    if (snprintf(brief.text, sizeof brief.text, "%s", allocated) >= PATH_MAX)
        memset(brief.text, 'x', PATH_MAX);
    free(allocated);
    return brief;
}

char *path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return !slash ? xstrdup(".") : xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

char *path_under(const char *folder, const char *path) {
    return path[0] == '/' ? xstrdup(path) : xformat("%s%s%s", folder, has_suffix(folder, "/") ? "" : "/", path);
}

char *path_normal(const char *path) {
    AUTO_STRV struct strv parts = strv_of(path, "/");
    char *normal = xzalloc(strlen(path) + 2);
    char *end = normal;
    STRV_FOREACH(part, parts) {
        if (streq(*part, "..")) {
            while (end > normal && *--end != '/')
                continue;
        } else if (!streq(*part, ".")) {
            *end++ = '/';
            end = stpcpy(end, *part);
        }
    }
    if (end == normal)
        *end++ = '/';
    *end = '\0';
    return normal;
}

const char *path_below(const char *path, const char *folder) {
    const char *rest = after_prefix(path, folder);
    return !rest || !*rest || has_suffix(folder, "/") ? rest : after_prefix(rest, "/");
}

char *path_way_up(const char *path) {
    AUTO_STRV struct strv parts = strv_of(path, "/");
    STRV_FOREACH(part, parts)
        replace(part, xstrdup(".."));
    return parts.count ? strv_join(&parts, "/") : xstrdup(".");
}

bool path_is_plain(const char *path) {
    AUTO_FREE char *normal = path_normal(path);
    return *path && streq(normal + 1, path);
}

bool path_is_hidden(const char *path) {
    return path[0] == '.' || strstr(path, "/.");
}

char *path_unused(const char *path) {
    enum { LONGEST_NAME = 240 };
    char *unused = xstrdup(path);
    int kept = (int)(basename(path) - path) + LONGEST_NAME;
    for (unsigned number = 1; lstat(unused, &(struct stat){0}) == 0; number++)
        replace(&unused, xformat("%.*s.%u", kept, path, number));
    return unused;
}

char *path_absolute(const char *path) {
    AUTO_FREE char *here = getcwd(NULL, 0);
    while (after_prefix(path, "./") && path[2] != '/')
        path += 2;
    return path_under(here ? here : "/", path);
}

char *path_of_symlink(const char *link) {
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target);
    return length > 0 && length < PATH_MAX ? xstrndup(target, (size_t)length) : NULL;
}

void path_search(struct strv *found, const char *name) {
    AUTO_STRV struct strv folders = strv_of(getenv("PATH"), ":");
    STRV_FOREACH(folder, folders) {
        AUTO_FREE char *candidate = path_under(*folder, name);
        if (access(candidate, X_OK) == 0)
            strv_add_unique(found, candidate);
    }
}

bool path_exists(const char *path) {
    return lstat(path, &(struct stat){0}) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_same(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *path_in_argument(const char *argument) {
    const char *path = argument[0] == '/' ? argument : after_prefix(strchr(argument, '='), "=");
    return after_prefix(path, "/") ? path : NULL;
}
