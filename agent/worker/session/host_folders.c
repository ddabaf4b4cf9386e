#include "host_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"

static bool tell_kernel(const char *path, const char *text) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write_all(fd, text, strlen(text)) == 0;
}

/* Any account may have mounts of its own within a namespace of users. It keeps its id and its groups' rights there. */
static bool take_own_mounts(void) {
    uid_t uid = geteuid();
    gid_t gid = getegid();
    return (unshare(CLONE_NEWNS) == 0 ||
            (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && tell_kernel("/proc/self/setgroups", "deny") &&
             tell_kernel("/proc/self/uid_map", PATH("%u %u 1", uid, uid)) &&
             tell_kernel("/proc/self/gid_map", PATH("%u %u 1", gid, gid)))) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

static bool show_again(const char *path, const char *copy) {
    AUTO_FREE char *target = path_of_symlink(path);
    if (target)
        return symlink(target, copy) == 0;
    return (path_is_folder(path) ? mkdir(copy, 0755) : mknod(copy, S_IFREG | 0644, 0)) == 0 &&
           (mount(path, copy, NULL, MS_BIND | MS_REC, NULL) == 0 || errno == ENOENT);
}

/* Puts a folder in memory over `top`, with all that this has and the new path. Nothing can be written directly in it,
 * where it would be lost. */
static bool cover(const char *top, const char *new_path, const char *scratch) {
    AUTO_FREE char *stage = path_under(scratch, ".cover");
    bool good = folder_make(stage, 0700) == 0 && mount("jetson-debug", stage, "tmpfs", 0, "mode=755") == 0 &&
                mount(NULL, stage, NULL, MS_UNBINDABLE, NULL) == 0 && access(top, R_OK) == 0;
    FOREACH_IN(name, folder_names(top))
        good = good && show_again(UNDER(top, name), UNDER(stage, name));
    return good && folder_make(UNDER(stage, new_path), 0755) == 0 && mount(NULL, stage, NULL, MS_PRIVATE, NULL) == 0 &&
           mount(NULL, stage, NULL, MS_REMOUNT | MS_RDONLY, NULL) == 0 && chdir(stage) == 0 &&
           mount(".", top, NULL, MS_MOVE, NULL) == 0 && (top[1] || chroot(".") == 0);
}

/* Where the program may write, as in /tmp or its home, an empty folder is made for real and stays. */
static bool make_place(const char *folder, const char *scratch) {
    AUTO_FREE char *top = xstrdup(folder);
    struct stat status;
    while (stat(top, &status) < 0)
        replace(&top, path_folder(top));
    const char *rest = path_below(folder, top);
    bool may_write = access(top, W_OK) == 0 && (geteuid() != 0 || status.st_mode & S_IWOTH);
    return !*rest || (may_write ? folder_make(folder, 0755) == 0 : cover(top, rest, scratch));
}

static bool enter(const char *tree, const struct strv *folders, const char *scratch) {
    AUTO_FREE char *here = realpath(".", NULL);
    bool good = here && take_own_mounts();
    STRV_FOREACH(path, *folders) {
        AUTO_FREE char *folder = path_normal(*path);
        /* The session needs these two where they are. */
        if (good && !path_below(tree, folder) && !path_below(scratch, folder))
            good =
                make_place(folder, scratch) && mount(PATH("%s/root%s", tree, folder), folder, NULL, MS_BIND, NULL) == 0;
    }
    return good && chdir(here) == 0;
}

/* There is no way back out of a namespace, so a child tries first. */
void host_folders_enter(const char *tree, const struct strv *folders, const char *scratch) {
    pid_t trial = fork();
    if (trial == 0)
        _exit(enter(tree, folders, scratch) ? 0 : errno ? errno : EPERM);
    int error = trial < 0 ? errno : spawn_wait(trial);
    if (error || !enter(tree, folders, scratch))
        log_warning("the program seems to have the host's path %s compiled in, which cannot be given to it here (%s). "
                    "That takes a user namespace. Pass the path as an argument or a variable",
                    folders->items[0], strerror(error ? error : errno));
}
