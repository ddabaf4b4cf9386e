#include "store.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

int store_folder(const struct worker *worker, const char *kind, char **path) {
    struct stat status;
    /* A service account has no home. */
    bool at_home = !worker->container && stat(worker->account.home, &status) == 0 && status.st_uid == geteuid() &&
                   !streq(worker->account.home, "/");
    *path = at_home             ? xformat("%s/.cache/jetson-debug/%s", worker->account.home, kind)
            : worker->container ? xformat(STORE_FOLDER "/%s-%u", kind, geteuid())
                                : xformat("/var/tmp/jetson-debug-%s-%u", kind, geteuid());
    int r = folder_make(*path, 0700);
    if (r == 0 && !at_home && (lstat(*path, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()))
        return -EPERM;
    return r;
}

static uint64_t size_of(const char *path, unsigned depth) {
    struct stat status;
    AUTO_STRV struct strv names = {0};
    if (lstat(path, &status) < 0 || depth > 256)
        return 0;
    uint64_t size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    if (S_ISDIR(status.st_mode))
        folder_list(path, &names);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *child = path_under(path, *name);
        size += size_of(child, depth + 1);
    }
    return size;
}

uint64_t store_size(const char *path) {
    return size_of(path, 0);
}

int store_refuse(const char *path, int error) {
    if (error == -ENOSPC || error == -EDQUOT)
        return worker_refuse("disk-full", NULL,
                             "The board's disk is full, so %s was not stored. Free some space there; "
                             "'jetson-debug files' shows what is ours",
                             path);
    return worker_refuse("not-ready", NULL, "Cannot store %s: %s", path, strerror(-error));
}
