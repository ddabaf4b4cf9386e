#include "runs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

enum { LEASE_SECONDS = 10 };

/* The file is rewritten in place, since a session may have its lock. */
int runs_note(const char *tree, const char *run, const entry_list *listed) {
    AUTO_FREE char *folder = path_under(tree, RUNS_NAME);
    AUTO_BUFFER struct buffer names = {0};
    mkdir(folder, 0700);
    AUTO_CLOSE int fd = open(UNDER(folder, run), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return -errno;
    if (!listed)
        return futimens(fd, (struct timespec[2]){0}) < 0 ? -errno : 0;
    VEC_FOREACH(entry, *listed)
        buffer_add(&names, entry->name, strlen(entry->name) + 1);
    return write_all(fd, names.data, names.length);
}

/* Removes the file of one that is over. A board's clock can jump either way. */
static bool is_live(const char *path) {
    struct stat status;
    AUTO_CLOSE int fd = file_open(path, &status);
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) < 0 || labs(time(NULL) - status.st_mtime) <= LEASE_SECONDS))
        return true;
    unlink(path);
    return false;
}

static struct strv live_runs(const char *tree, const char *except) {
    AUTO_FREE char *folder = path_under(tree, RUNS_NAME);
    struct strv paths = {0};
    FOREACH_IN(name, folder_names(folder)) {
        AUTO_FREE char *path = path_under(folder, name);
        if (!streq(name, except) && is_live(path))
            strv_add(&paths, path);
    }
    return paths;
}

json_t *runs_held(const char *tree, const char *except) {
    json_t *held = json_object();
    FOREACH_IN(path, live_runs(tree, except)) {
        AUTO_BUFFER struct buffer names = {0};
        file_read(path, 1 << 30, &names);
        for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
            json_object_set_new_nocheck(held, names.data + at, json_true());
    }
    return held;
}

int runs_lock_idle(const char *tree) {
    AUTO_CLOSE int lock = folder_lock(tree, LOCK_EX | LOCK_NB);
    AUTO_STRV struct strv paths = lock < 0 ? (struct strv){0} : live_runs(tree, NULL);
    return lock < 0 || paths.count ? -1 : take_fd(&lock);
}

bool runs_enter(struct run_hold *hold, const char *tree, const char *run) {
    AUTO_FREE char *path = xformat("%s/" RUNS_NAME "/%s", tree, run ? run : "");
    AUTO_CLOSE int fd = file_open(path, NULL);
    struct stat status;
    /* It may have been removed while we waited for the lock. */
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_SH)) < 0 || fstat(fd, &status) < 0 || !status.st_nlink)
        return false;
    *hold = (struct run_hold){TAKE(path), take_fd(&fd)};
    return true;
}

void runs_leave(struct run_hold *hold) {
    struct stat status;
    if (!hold->path)
        return;
    ACTING acting = fstat(hold->lock, &status) == 0 && act_as_owner(&status);
    unlink(hold->path);
    closep(&hold->lock);
    replace(&hold->path, NULL);
}
