#include "base/scratch.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

const char *scratch_place(void) {
    return after_prefix(getenv("TMPDIR"), "/") ? getenv("TMPDIR") : "/tmp";
}

/* A full disk may still have room for the folder, and for nothing in it. */
static bool is_full(const char *place) {
    struct statvfs volume;
    return statvfs(place, &volume) == 0 && volume.f_blocks && !volume.f_bavail;
}

int scratch_make(struct scratch *scratch) {
    const char *place = is_full(scratch_place()) ? SCRATCH_IN_MEMORY : scratch_place();
    if (is_full(place))
        return -ENOSPC;
    for (;;) {
        AUTO_FREE char *path = path_under(place, SCRATCH_PREFIX "XXXXXX");
        if (!mkdtemp(path))
            return -errno;
        AUTO_CLOSE int lock = folder_lock(path, LOCK_EX);
        /* A sweep can take the folder before it is locked; then make another. */
        if (access(path, F_OK) < 0)
            continue;
        if (lock < 0) {
            rmdir(path);
            return lock;
        }
        *scratch = (struct scratch){.path = TAKE(path), .lock = take_fd(&lock)};
        return 0;
    }
}

void scratch_remove(struct scratch *scratch) {
    if (!scratch->path)
        return;
    folder_remove(scratch->path);
    closep(&scratch->lock);
    replace(&scratch->path, NULL);
}

static void sweep(const char *place) {
    FOREACH_IN(path, folder_paths(place)) {
        AUTO_CLOSE int lock = after_prefix(basename(path), SCRATCH_PREFIX) ? folder_lock(path, LOCK_EX | LOCK_NB) : -1;
        struct stat status;
        if (fstat(lock, &status) == 0 && status.st_uid == geteuid())
            folder_remove(path);
    }
}

void scratch_sweep(void) {
    sweep(scratch_place());
    sweep(SCRATCH_IN_MEMORY);
}
