#include "view.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "probe/process.h"

#define COVERED "/dev/mqueue"
enum { MQUEUE_TYPE = 0x19800202, KILL_MS = 1000 };

static void require(const struct view *view, bool done, const char *what) {
    if (!done)
        deny("not-ready", "Cannot enter container %s: %s%s%s", view->container->name, what, errno ? ": " : "",
             errno == ENOTBLK ? "before Linux 5.2 it must lie on a disk"
             : errno          ? strerror(errno)
                              : "");
}

void view_add(struct view *view, const char *source, const char *target, bool writable) {
    VEC_FOREACH(graft, view->grafts)
        if (path_below(target, graft->target))
            return;
    struct graft *graft = VEC_ADD(view->grafts);
    *graft = (struct graft){.target = xstrdup(target), .writable = writable};
    require(view, graft_take(graft, source), source);
}

static void mount_below(const struct view *view, const char *source, const char *target, unsigned long flags) {
    require(view, folder_make(target, 0755) == 0 && mount(source, target, "tmpfs", flags, NULL) == 0, target);
}

/* Both engines mount COVERED in every container, queues work without it, and being a mount it cannot be swapped for a
 * link. So all that we make lies on a file system that nobody else can reach. */
static void arrange(const struct view *view) {
    struct stat ours;
    struct stat theirs;
    struct statfs volume;
    bool same_root = stat("/", &ours) == 0 && fstatat(view->container->folder, "root", &theirs, 0) == 0 &&
                     ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    require(view, unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "its mounts");
    AUTO_CLOSE int fd = open(COVERED, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool usual = fstatfs(fd, &volume) == 0 && volume.f_type == MQUEUE_TYPE;
    errno = 0;
    require(view, same_root, "its first process has left its root folder");
    require(view, usual, "it has no " COVERED " of the usual kind, where we would put our files");
    require(view, mount("tmpfs", COVERED, "tmpfs", MS_NOSUID, "mode=755,size=1m") == 0, COVERED);
    /* First, since a lent toolkit may lie below it. */
    if (view->beside)
        mount_below(view, "tmpfs", LENT_FOLDER "/tmp", MS_NOSUID | MS_NODEV | MS_NOEXEC);
    VEC_FOREACH(graft, view->grafts)
        require(view, graft_put(graft, DOOR), graft->target);
    FOREACH_IN(shared, strv_of(view->beside ? "/proc /sys /dev" : NULL, " "))
        mount_below(view, shared, PATH(LENT_FOLDER "%s", shared), MS_BIND | MS_REC);
    require(view, mount(NULL, COVERED, NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) == 0, COVERED);
}

/* Root is among the image's files meanwhile, so nothing here may load a library or read a file. */
void view_make(struct view *view) {
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int home = openat(self, "ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int theirs = openat(view->container->folder, "ns/mnt", O_RDONLY | O_CLOEXEC);
    require(view, home >= 0 && theirs >= 0 && setns(theirs, CLONE_NEWNS) == 0, "its mounts");
    arrange(view);
    view->mounts = openat(self, "ns/mnt", O_RDONLY | O_CLOEXEC);
    require(view, view->mounts >= 0 && setns(home, CLONE_NEWNS) == 0, "our mounts");
    VEC_FOREACH(graft, view->grafts)
        closep(&graft->handle);
}

void view_clear(const struct view *view) {
    bool found = true;
    for (int64_t deadline = now_ms() + KILL_MS; found && now_ms() < deadline; usleep(1000)) {
        AUTO_VEC pid_list pids = process_list(NULL);
        found = false;
        VEC_FOREACH(pid, pids)
            found |= path_is_same(PATH("/proc/self/fd/%d", view->mounts), PATH("/proc/%d/ns/mnt", *pid)) &&
                     kill(*pid, SIGKILL) == 0;
    }
}
