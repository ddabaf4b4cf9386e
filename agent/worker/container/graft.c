#include "graft.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* JetPack 4's headers lack these. They are the same on every processor. */
enum { CALL_OPEN_TREE = 428, CALL_MOVE_MOUNT = 429, CLONE_THE_TREE = 1, FROM_HANDLE = 4 };

bool graft_locate(struct graft *graft, const char *mounts, const char *path) {
    enum { SOURCE = 3, TARGET = 4 };
    AUTO_STRV struct strv lines = strv_of(mounts, "\n");
    size_t longest = 0;
    STRV_FOREACH(line, lines) {
        AUTO_STRV struct strv fields = strv_of(*line, " ");
        int separator = strv_find(&fields, "-");
        const char *rest =
            separator > TARGET && fields.items[separator + 1] ? path_below(path, fields.items[TARGET]) : NULL;
        /* Of two mounts in one place, the later is on top. */
        if (!rest || strlen(fields.items[TARGET]) < longest)
            continue;
        longest = strlen(fields.items[TARGET]);
        replace(&graft->type, xstrdup(fields.items[separator + 1]));
        replace(&graft->path_on_disk, *rest ? path_under(fields.items[SOURCE], rest) : xstrdup(fields.items[SOURCE]));
    }
    return longest > 0;
}

int graft_take(struct graft *graft, const char *source) {
    struct stat status;
    graft->handle = -1;
    if (stat(source, &status) < 0)
        return -errno;
    graft->is_folder = S_ISDIR(status.st_mode);
    graft->handle = (int)syscall(CALL_OPEN_TREE, AT_FDCWD, source, CLONE_THE_TREE | O_CLOEXEC);
    if (graft->handle >= 0 || errno != ENOSYS)
        return graft->handle < 0 ? -errno : 0;
    AUTO_FREE char *resolved = realpath(source, NULL);
    AUTO_FREE char *mounts = NULL;
    file_read_text("/proc/self/mountinfo", 16 << 20, &mounts);
    graft->disk = status.st_dev;
    /* A file system with no disk has the major number 0. */
    return resolved && major(graft->disk) && graft_locate(graft, mounts, resolved) ? 0 : -ENOTBLK;
}

static int put_from_disk(const struct graft *graft, const char *workplace) {
    AUTO_FREE char *node = path_under(workplace, "disk");
    AUTO_FREE char *whole = path_under(workplace, "whole");
    AUTO_FREE char *source = xformat("%s%s", whole, graft->path_on_disk);
    /* It must be read-only just if it is so on the board. */
    bool mounted =
        mknod(node, S_IFBLK | 0600, graft->disk) == 0 && mkdir(whole, 0700) == 0 &&
        (mount(node, whole, graft->type, 0, NULL) == 0 || mount(node, whole, graft->type, MS_RDONLY, NULL) == 0);
    return mounted && mount(source, graft->target, NULL, MS_BIND, NULL) == 0 && umount2(whole, MNT_DETACH) == 0 &&
                   rmdir(whole) == 0 && unlink(node) == 0
               ? 0
               : -errno;
}

int graft_put(const struct graft *graft, const char *workplace) {
    AUTO_FREE char *folder = graft->is_folder ? xstrdup(graft->target) : path_folder(graft->target);
    int r = folder_make(folder, 0755);
    if (r == 0 && !graft->is_folder && mknod(graft->target, S_IFREG | 0644, 0) < 0)
        r = -errno;
    if (r == 0 && graft->handle < 0)
        r = put_from_disk(graft, workplace);
    else if (r == 0 && syscall(CALL_MOVE_MOUNT, graft->handle, "", AT_FDCWD, graft->target, FROM_HANDLE) < 0)
        r = -errno;
    unsigned long flags = MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | (graft->writable ? 0 : MS_RDONLY);
    if (r == 0 &&
        (mount(NULL, graft->target, NULL, MS_PRIVATE, NULL) < 0 || mount(NULL, graft->target, NULL, flags, NULL) < 0))
        r = -errno;
    return r;
}

void graft_free(struct graft *graft) {
    closep(&graft->handle);
    free(graft->target);
    free(graft->type);
    free(graft->path_on_disk);
}
