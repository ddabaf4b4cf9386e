#include "probe/tree.h"

#include <errno.h>

#include "base/file.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/text.h"

enum { MAX_LINKS = 40, TEXT_LIMIT = 1 << 20 };

static char *real_path(const char *tree, const char *path) {
    return xformat("%s%s", tree ? tree : "", path);
}

int tree_walk(const char *tree, const char *path, tree_visitor visit, void *context, char **resolved) {
    AUTO_FREE char *at = xstrdup("/");
    AUTO_FREE char *rest = xstrdup(path);
    for (int links = 0;;) {
        AUTO_FREE char *real = real_path(tree, at);
        struct stat status;
        if (lstat(real, &status) < 0)
            return -errno;
        if (S_ISLNK(status.st_mode)) {
            AUTO_FREE char *target = path_of_symlink(real);
            if (!target || ++links > MAX_LINKS)
                return -ELOOP;
            replace(&at, target[0] == '/' ? xstrdup("/") : path_folder(at));
            replace(&rest, xformat("%s/%s", target, rest));
            continue;
        }
        const char *name = rest + strspn(rest, "/");
        if (*name && !S_ISDIR(status.st_mode))
            return -ENOTDIR;
        if (visit)
            visit(context, at, real, &status);
        if (!*name)
            break;
        size_t length = strcspn(name, "/");
        AUTO_FREE char *next = xformat("%s/%.*s", at, (int)length, name);
        replace(&at, path_normal(next));
        replace(&rest, xstrdup(name + length));
    }
    if (resolved)
        *resolved = TAKE(at);
    return 0;
}

int tree_locate(const char *tree, const char *path, char **real) {
    AUTO_FREE char *resolved = NULL;
    int r = tree ? tree_walk(tree, path, NULL, NULL, &resolved) : 0;
    if (r == 0)
        *real = real_path(tree, resolved ? resolved : path);
    return r;
}

int tree_open(const char *tree, const char *path, struct stat *status) {
    AUTO_FREE char *real = NULL;
    int r = tree_locate(tree, path, &real);
    return r < 0 ? r : file_open(real, status);
}

int tree_stat(const char *tree, const char *path, struct stat *status) {
    AUTO_FREE char *real = NULL;
    int r = tree_locate(tree, path, &real);
    return r != 0 ? r : stat(real, status) < 0 ? -errno : 0;
}

bool tree_has(const char *tree, const char *path) {
    struct stat status;
    return tree_stat(tree, path, &status) == 0;
}

bool tree_has_file(const char *tree, const char *path) {
    struct stat status = {0};
    return tree_stat(tree, path, &status) == 0 && S_ISREG(status.st_mode);
}

bool tree_is_container(const char *tree) {
    return tree_has(tree, "/.dockerenv") || tree_has(tree, "/run/.containerenv");
}

struct strv tree_names(const char *tree, const char *path) {
    AUTO_FREE char *real = NULL;
    return tree_locate(tree, path, &real) < 0 ? (struct strv){0} : folder_names(real);
}

int tree_read(const char *tree, const char *path, char **text) {
    AUTO_FREE char *real = NULL;
    int r = tree_locate(tree, path, &real);
    bool of_kernel = after_prefix(path, "/proc/") || after_prefix(path, "/sys/");
    return r < 0 ? r : (of_kernel ? file_read_text : saved_read)(real, TEXT_LIMIT, text);
}

char *tree_value(const char *tree, const char *path) {
    AUTO_FREE char *text = NULL;
    return tree_read(tree, path, &text) < 0 ? NULL : xstrdup(trim(text));
}

char *tree_symlink(const char *tree, const char *path) {
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *real = NULL;
    if (tree_locate(tree, folder, &real) < 0)
        return NULL;
    AUTO_FREE char *link = path_under(real, basename(path));
    return path_of_symlink(link);
}
