#include "handover.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "label.h"
#include "probe/rootfs.h"

enum { MAX_DEPTH = 256 };

struct heir {
    uid_t uid;
    gid_t gid;
    dev_t disk;
    bool trusts_links; /* the kernel lets nobody make a hard link to a file of root's */
    json_t *links;     /* how many of each inode's have been met */
};

/* A file that has a name outside the tree too may be one of the system's. */
static bool lies_only_here(const struct heir *heir, const struct stat *status) {
    if (S_ISDIR(status->st_mode) || status->st_nlink == 1)
        return true;
    AUTO_FREE char *inode = xformat("%ju", (uintmax_t)status->st_ino);
    json_int_t met = json_get_number(heir->links, inode) + 1;
    json_object_set_new(heir->links, inode, json_integer(met));
    return heir->trusts_links && (nlink_t)met == status->st_nlink;
}

static void hand_over(const struct heir *heir, int parent, const char *name, unsigned depth) {
    AUTO_CLOSE int handle = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0 || S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return;
    bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder && status.st_dev != heir->disk)
        return;
    if (status.st_uid == 0 && lies_only_here(heir, &status) &&
        fchownat(handle, "", heir->uid, heir->gid, AT_EMPTY_PATH) < 0)
        return;
    AUTO_FREE char *by_handle = xformat("/proc/self/fd/%d", handle);
    FOREACH_IN(child, is_folder && depth < MAX_DEPTH ? folder_names(by_handle) : (struct strv){0})
        hand_over(heir, handle, child, depth + 1);
}

static void hand_over_tree(const char *tree, uid_t uid, gid_t gid) {
    AUTO_CLOSE int top = open(tree, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (top < 0 || fstat(top, &status) < 0 || status.st_uid != uid || faccessat(top, LABEL_NAME, F_OK, 0) < 0)
        return;
    AUTO_FREE char *protected = rootfs_value(NULL, "/proc/sys/fs/protected_hardlinks");
    AUTO_JSON json_t *links = json_object();
    hand_over(&(struct heir){uid, gid, status.st_dev, streq(protected, "1"), links}, top, ".", 0);
}

void handover(const char *tree, uid_t uid, gid_t gid) {
    AUTO_FREE char *top = path_folder(tree);
    AUTO_STRV struct strv names = folder_names(top);
    hand_over_tree(tree, uid, gid);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *other = path_under(top, *name);
        AUTO_JSON json_t *label = label_read(other);
        if (label_is_old(label))
            hand_over_tree(other, uid, gid);
    }
}
