#include "graft.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

/* JetPack 4's headers lack these. They are the same on every processor. */
enum { CALL_OPEN_TREE = 428, CALL_MOVE_MOUNT = 429, CLONE_THE_TREE = 1, FROM_HANDLE = 4 };

bool graft_locate(struct graft *graft, const char *mounts, const char *path) {
    enum { SOURCE = 3, TARGET = 4 };
    size_t longest = 0;
    FOREACH_IN(line, strv_of(mounts, "\n")) {
        AUTO_STRV struct strv fields = strv_of(line, " ");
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

bool graft_take(struct graft *graft, const char *source) {
    struct stat status;
    if (stat(source, &status) < 0)
        return false;
    graft->is_folder = S_ISDIR(status.st_mode);
    graft->handle = (int)syscall(CALL_OPEN_TREE, AT_FDCWD, source, CLONE_THE_TREE | O_CLOEXEC);
    if (graft->handle >= 0 || errno != ENOSYS)
        return graft->handle >= 0;
    AUTO_FREE char *resolved = realpath(source, NULL);
    AUTO_FREE char *mounts = file_text("/proc/self/mountinfo");
    graft->disk = status.st_dev;
    errno = ENOTBLK;
    /* A file system with no disk has the major number 0. */
    return resolved && major(graft->disk) && graft_locate(graft, mounts, resolved);
}

/* It must be read-only just if it is so on the board. */
static bool put_from_disk(const struct graft *graft, const char *workplace) {
    AUTO_FREE char *node = path_under(workplace, "disk");
    AUTO_FREE char *whole = path_under(workplace, "whole");
    return mknod(node, S_IFBLK | 0600, graft->disk) == 0 && mkdir(whole, 0700) == 0 &&
           (mount(node, whole, graft->type, 0, NULL) == 0 || mount(node, whole, graft->type, MS_RDONLY, NULL) == 0) &&
           mount(PATH("%s%s", whole, graft->path_on_disk), graft->target, NULL, MS_BIND, NULL) == 0 &&
           umount2(whole, MNT_DETACH) == 0 && rmdir(whole) == 0 && unlink(node) == 0;
}

bool graft_put(const struct graft *graft, const char *workplace) {
    unsigned long flags = MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | (graft->writable ? 0 : MS_RDONLY);
    return folder_make(graft->is_folder ? graft->target : FOLDER_OF(graft->target), 0755) == 0 &&
           (graft->is_folder || mknod(graft->target, S_IFREG | 0644, 0) == 0) &&
           (graft->handle < 0
                ? put_from_disk(graft, workplace)
                : syscall(CALL_MOVE_MOUNT, graft->handle, "", AT_FDCWD, graft->target, FROM_HANDLE) == 0) &&
           mount(NULL, graft->target, NULL, MS_PRIVATE, NULL) == 0 &&
           mount(NULL, graft->target, NULL, flags, NULL) == 0;
}
