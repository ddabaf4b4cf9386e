/* Preloaded into the server. In an attach it must meet the driver in $TMPDIR/cuda-dbg/PID, where any account can put a
 * link. NVIDIA's server empties whatever that leads to, and before CUDA 12.0 makes a world-writable file through a link
 * named cuda-gdb.lock. So it gets a TMPDIR of its own, in which cuda-dbg/PID leads by a descriptor to the shared one.
 *
 * That is done when it asks for the variable, since only then is it sure that this is not a script around it. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/names.h"

/* Makes the folder unless it is there, and takes the parent. */
static int descend(int parent, const char *name, mode_t mode) {
    if (parent < 0)
        return -1;
    mode_t mask = umask(0);
    bool there = mkdirat(parent, name, mode) == 0 || errno == EEXIST;
    umask(mask);
    int folder = there ? openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    close(parent);
    return folder;
}

static int open_base(const char *tmpdir) {
    return descend(open(tmpdir, O_PATH | O_DIRECTORY | O_CLOEXEC), "cuda-dbg", 01777);
}

static void lead_to_shared(const char *own, const char *shared) {
    char pid[16];
    char handle[32];
    struct stat status;
    snprintf(pid, sizeof pid, "%d", getpid());
    int folder = descend(open_base(shared), pid, 0751);
    /* fstat() is a function only from glibc 2.33. */
    if (folder < 0 || syscall(SYS_fstat, folder, &status) < 0)
        errx(1, "Error creating temporary directory $TMPDIR/cuda-dbg/%s: %s", pid,
             errno == ENOTDIR ? "a link or a file is in the way" : strerror(errno));
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        errx(1, "Error creating temporary directory $TMPDIR/cuda-dbg/%s: another account can write there", pid);
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", folder);
    int base = open_base(own);
    if (base < 0 || symlinkat(handle, base, pid) < 0)
        err(1, "Error creating temporary directory %s/cuda-dbg", own);
    close(base);
}

char *getenv(const char *name) {
    static char *(*real)(const char *);
    static bool led;
    if (!real)
        real = (char *(*)(const char *))dlsym(RTLD_NEXT, "getenv");
    char *value = real(name);
    const char *shared = value && strcmp(name, "TMPDIR") == 0 ? real(GUARD_ATTACH_VARIABLE) : NULL;
    if (shared && *shared && !led) {
        led = true;
        lead_to_shared(value, shared);
    }
    return value;
}
