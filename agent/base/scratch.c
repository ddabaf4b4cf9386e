#include "base/scratch.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

static void list_places(struct strv *places) {
    if (after_prefix(getenv("TMPDIR"), "/"))
        strv_add(places, getenv("TMPDIR"));
    STRV_ADD_ALL(places, "/tmp", "/var/tmp", "/dev/shm");
}

static int make_in(const char *place, struct scratch *scratch) {
    struct statvfs volume;
    /* A full disk may still have room for the folder, and for nothing in it. */
    if (statvfs(place, &volume) == 0 && volume.f_blocks && !volume.f_bavail)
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

int scratch_make(struct scratch *scratch) {
    AUTO_STRV struct strv places = {0};
    list_places(&places);
    int first_error = 0;
    STRV_FOREACH(place, places) {
        int r = make_in(*place, scratch);
        if (r == 0)
            return 0;
        if (!first_error)
            first_error = r;
    }
    return first_error;
}

void scratch_remove(struct scratch *scratch) {
    if (!scratch->path)
        return;
    folder_remove(scratch->path);
    closep(&scratch->lock);
    replace(&scratch->path, NULL);
}

static void sweep(const char *place) {
    AUTO_DIR DIR *folder = opendir(place);
    for (struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (!after_prefix(entry->d_name, SCRATCH_PREFIX))
            continue;
        AUTO_FREE char *path = path_under(place, entry->d_name);
        AUTO_CLOSE int lock = folder_lock(path, LOCK_EX | LOCK_NB);
        struct stat status;
        if (lock < 0 || fstat(lock, &status) < 0)
            continue;
        ACTING acting = act_as_owner(&status);
        if (acting || status.st_uid == geteuid())
            folder_remove(path);
    }
}

void scratch_sweep(void) {
    AUTO_STRV struct strv places = {0};
    list_places(&places);
    STRV_FOREACH(place, places)
        sweep(*place);
}
