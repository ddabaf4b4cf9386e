#include "probe/rootfs.h"

#include <errno.h>

#include "base/file.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/text.h"

enum { MAX_LINKS = 40, TEXT_LIMIT = 1 << 20 };

static char *real_path(const char *rootfs, const char *path) {
    return xformat("%s%s", rootfs ? rootfs : "", path);
}

int rootfs_walk(const char *rootfs, const char *path, tree_visitor visit, void *context, char **resolved) {
    AUTO_FREE char *at = xstrdup("/");
    AUTO_FREE char *rest = xstrdup(path);
    for (int links = 0;;) {
        AUTO_FREE char *real = real_path(rootfs, at);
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

int rootfs_locate(const char *rootfs, const char *path, char **real) {
    AUTO_FREE char *resolved = NULL;
    int r = rootfs ? rootfs_walk(rootfs, path, NULL, NULL, &resolved) : 0;
    if (r == 0)
        *real = real_path(rootfs, resolved ? resolved : path);
    return r;
}

int rootfs_open(const char *rootfs, const char *path, struct stat *status) {
    AUTO_FREE char *real = NULL;
    int r = rootfs_locate(rootfs, path, &real);
    return r < 0 ? r : file_open(real, status);
}

int rootfs_stat(const char *rootfs, const char *path, struct stat *status) {
    AUTO_FREE char *real = NULL;
    int r = rootfs_locate(rootfs, path, &real);
    return r != 0 ? r : stat(real, status) < 0 ? -errno : 0;
}

bool rootfs_has(const char *rootfs, const char *path) {
    struct stat status;
    return rootfs_stat(rootfs, path, &status) == 0;
}

bool rootfs_has_file(const char *rootfs, const char *path) {
    struct stat status = {0};
    return rootfs_stat(rootfs, path, &status) == 0 && S_ISREG(status.st_mode);
}

bool rootfs_is_container(const char *rootfs) {
    return rootfs_has(rootfs, "/.dockerenv") || rootfs_has(rootfs, "/run/.containerenv");
}

struct strv rootfs_names(const char *rootfs, const char *path) {
    AUTO_FREE char *real = NULL;
    return rootfs_locate(rootfs, path, &real) < 0 ? (struct strv){0} : folder_names(real);
}

int rootfs_read(const char *rootfs, const char *path, char **text) {
    AUTO_FREE char *real = NULL;
    int r = rootfs_locate(rootfs, path, &real);
    bool of_kernel = after_prefix(path, "/proc/") || after_prefix(path, "/sys/");
    return r < 0 ? r : (of_kernel ? file_read_text : saved_read)(real, TEXT_LIMIT, text);
}

char *rootfs_value(const char *rootfs, const char *path) {
    AUTO_FREE char *text = NULL;
    return rootfs_read(rootfs, path, &text) < 0 ? NULL : xstrdup(trim(text));
}

char *rootfs_symlink(const char *rootfs, const char *path) {
    AUTO_FREE char *real = NULL;
    if (rootfs_locate(rootfs, FOLDER_OF(path), &real) < 0)
        return NULL;
    return path_of_symlink(UNDER(real, basename(path)));
}
