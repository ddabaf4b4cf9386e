#include "probe/tree.h"

#include <errno.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum { MAX_LINKS = 40, TEXT_LIMIT = 1 << 20 };

static char *real_path(const char *root, const char *path) {
    return xformat("%s%s", root ? root : "", path);
}

int tree_walk(const char *root, const char *path, tree_visitor visit, void *context, char **resolved) {
    AUTO_FREE char *at = xstrdup("/");
    AUTO_FREE char *rest = xstrdup(path);
    for (int links = 0;;) {
        AUTO_FREE char *real = real_path(root, at);
        struct stat status;
        if (lstat(real, &status) < 0)
            return -errno;
        if (S_ISLNK(status.st_mode)) {
            AUTO_FREE char *target = path_of_link(real);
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

int tree_locate(const char *root, const char *path, char **real) {
    AUTO_FREE char *resolved = NULL;
    int r = root ? tree_walk(root, path, NULL, NULL, &resolved) : 0;
    if (r == 0)
        *real = real_path(root, resolved ? resolved : path);
    return r;
}

int tree_stat(const char *root, const char *path, struct stat *status) {
    AUTO_FREE char *real = NULL;
    int r = tree_locate(root, path, &real);
    return r != 0 ? r : stat(real, status) < 0 ? -errno : 0;
}

bool tree_has(const char *root, const char *path) {
    struct stat status;
    return tree_stat(root, path, &status) == 0;
}

bool tree_has_file(const char *root, const char *path) {
    struct stat status = {0};
    return tree_stat(root, path, &status) == 0 && S_ISREG(status.st_mode);
}

int tree_list(const char *root, const char *path, struct strv *names) {
    AUTO_FREE char *real = NULL;
    int r = tree_locate(root, path, &real);
    return r < 0 ? r : folder_list(real, names);
}

int tree_read(const char *root, const char *path, char **text) {
    AUTO_FREE char *real = NULL;
    int r = tree_locate(root, path, &real);
    return r < 0 ? r : file_read_text(real, TEXT_LIMIT, text);
}

char *tree_value(const char *root, const char *path) {
    AUTO_FREE char *text = NULL;
    return tree_read(root, path, &text) < 0 ? NULL : xstrdup(trim(text));
}

char *tree_link(const char *root, const char *path) {
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *real = NULL;
    if (tree_locate(root, folder, &real) < 0)
        return NULL;
    AUTO_FREE char *link = path_under(real, path_name(path));
    return path_of_link(link);
}
