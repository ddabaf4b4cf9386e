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

static bool note(struct view *view, int error, const char *what) {
    if (error < 0 && !view->fault)
        view->fault =
            xformat("%s: %s", what, error == -ENOTBLK ? "before Linux 5.2 it must lie on a disk" : strerror(-error));
    return !view->fault;
}

static bool step(struct view *view, int result, const char *what) {
    return note(view, result < 0 ? -errno : 0, what);
}

/* Takes the target. */
static void add(struct view *view, const char *source, char *target, bool writable) {
    struct graft *graft = VEC_ADD(view->grafts);
    *graft = (struct graft){.target = target, .writable = writable};
    note(view, graft_take(graft, source), source);
}

void view_lend(struct view *view, const char *source, const char *as) {
    AUTO_FREE char *normal = path_normal(as);
    AUTO_FREE char *target = xformat(LENT_FOLDER "%s", normal);
    VEC_FOREACH(graft, view->grafts)
        if (path_below(target, graft->target))
            return;
    add(view, source, TAKE(target), false);
}

void view_add_store(struct view *view, const char *source) {
    add(view, source, xstrdup(STORE_FOLDER), true);
}

/* Both engines mount this in every container, queues work without it, and being a mount it cannot be swapped for a
 * link. So all that we make from here on lies on a file system that nobody else can reach. */
static bool cover(struct view *view) {
    struct statfs volume;
    AUTO_CLOSE int fd = open(COVERED, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstatfs(fd, &volume) < 0 || volume.f_type != MQUEUE_TYPE) {
        view->fault = xstrdup("it has no " COVERED " of the usual kind, where we would put our files");
        return false;
    }
    return step(view, mount("tmpfs", COVERED, "tmpfs", MS_NOSUID, "mode=755,size=1m"), COVERED) &&
           note(view, folder_make(LENT_FOLDER, 0755), LENT_FOLDER);
}

static bool furnish_root(struct view *view) {
    static const char *const shared[] = {"/proc", "/sys", "/dev"};
    for (size_t i = 0; i < COUNT(shared); i++) {
        AUTO_FREE char *target = xformat(LENT_FOLDER "%s", shared[i]);
        if (!note(view, folder_make(target, 0755), target) ||
            !step(view, mount(shared[i], target, NULL, MS_BIND | MS_REC, NULL), target))
            return false;
    }
    return true;
}

static bool arrange(struct view *view, const struct container *container) {
    struct stat ours;
    struct stat theirs;
    if (stat("/", &ours) < 0 || fstatat(container->folder, "root", &theirs, 0) < 0 || ours.st_dev != theirs.st_dev ||
        ours.st_ino != theirs.st_ino) {
        view->fault = xstrdup("its first process has left its root folder");
        return false;
    }
    if (!step(view, unshare(CLONE_NEWNS), "unshare") ||
        !step(view, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "/") || !cover(view))
        return false;
    /* First, since a lent toolkit may lie below it. */
    if (view->beside &&
        (!note(view, folder_make(LENT_FOLDER "/tmp", 0755), "/tmp") ||
         !step(view, mount("tmpfs", LENT_FOLDER "/tmp", "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL), "/tmp")))
        return false;
    VEC_FOREACH(graft, view->grafts)
        if (!note(view, graft_put(graft, DOOR), graft->target))
            return false;
    return (!view->beside || furnish_root(view)) &&
           step(view, mount(NULL, COVERED, NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL), COVERED);
}

/* Root is among the image's files meanwhile, so nothing here may load a library or read a file. */
bool view_make(struct view *view, const struct container *container) {
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int home = openat(self, "ns/mnt", O_RDONLY | O_CLOEXEC);
    if (!step(view, home, "/proc/self"))
        return false;
    AUTO_CLOSE int theirs = openat(container->folder, "ns/mnt", O_RDONLY | O_CLOEXEC);
    if (!step(view, theirs, "its mounts") || !step(view, setns(theirs, CLONE_NEWNS), "its mounts"))
        return false;
    if (arrange(view, container))
        step(view, view->mounts = openat(self, "ns/mnt", O_RDONLY | O_CLOEXEC), "our mounts");
    if (setns(home, CLONE_NEWNS) < 0)
        _exit(1);
    VEC_FOREACH(graft, view->grafts)
        closep(&graft->handle);
    return !view->fault;
}

void view_clear(const struct view *view) {
    AUTO_FREE char *ours = xformat("/proc/self/fd/%d", view->mounts);
    bool found = true;
    for (int64_t deadline = now_ms() + KILL_MS; found && now_ms() < deadline; usleep(1000)) {
        AUTO_VEC pid_list pids = process_list(NULL);
        found = false;
        VEC_FOREACH(pid, pids) {
            AUTO_FREE char *theirs = xformat("/proc/%d/ns/mnt", *pid);
            found |= path_is_same(ours, theirs) && kill(*pid, SIGKILL) == 0;
        }
    }
}

void view_free(struct view *view) {
    VEC_FOREACH(graft, view->grafts)
        graft_free(graft);
    free(view->grafts.items);
    free(view->fault);
    closep(&view->mounts);
    *view = (struct view)VIEW_NONE;
}
