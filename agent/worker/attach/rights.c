#include "rights.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/path.h"
#include "probe/process.h"

static uint64_t held, usual, handed_on;

bool rights_settle(void) {
    held = capabilities_permitted();
    /* Docker gives an agent that runs in it only the second. */
    handed_on = held & (CAP(SYS_PTRACE) | (held & CAP(DAC_READ_SEARCH) ? CAP(DAC_READ_SEARCH) : CAP(DAC_OVERRIDE)));
    usual = handed_on | (held & (CAP(KILL) | CAP(SYS_ADMIN)));
    return capabilities_set(held, usual, handed_on);
}

bool rights_raise(void) {
    return held && capabilities_set(held, held, handed_on);
}

void rights_lower(const bool *raised) {
    int error = errno;
    if (*raised && !capabilities_set(held, usual, handed_on))
        abort();
    errno = error;
}

bool rights_of_server(const void *target) {
    bool overrides = ((const struct process *)target)->memory_is_roots || geteuid() == 0;
    return !held || capabilities_set(held, usual, held & (CAP(SYS_PTRACE) | (overrides ? CAP(DAC_OVERRIDE) : 0)));
}

bool rights_of_rescuer(UNUSED const void *unused) {
    return !held || capabilities_set(held, usual, handed_on | (held & CAP(DAC_OVERRIDE)));
}

int hidden_scratch_make(struct scratch *scratch) {
    struct stat ours;
    struct stat named;
    int r = scratch_make(scratch);
    RAISED raised = r == 0 && rights_raise();
    if (!raised)
        return r;
    replace(&scratch->path, path_under(scratch->path, "own"));
    /* Until it is root's, the account could have opened it to all or put another in its place. */
    if (fchown(scratch->lock, 0, 0) < 0 || fstat(scratch->lock, &ours) < 0 ||
        lstat(FOLDER_OF(scratch->path), &named) < 0 || named.st_ino != ours.st_ino || ours.st_mode & 077)
        return -EPERM;
    return mkdir(scratch->path, 0700) < 0 ? -errno : 0;
}

void hidden_scratch_remove(struct scratch *scratch) {
    if (held && scratch->path) {
        folder_remove(scratch->path);
        replace(&scratch->path, path_folder(scratch->path));
        RAISED raised = rights_raise();
        if (fchown(scratch->lock, geteuid(), getegid()) < 0)
            return;
    }
    scratch_remove(scratch);
}
