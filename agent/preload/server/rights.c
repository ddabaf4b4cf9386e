/* Preloaded into the server. To trace an undumpable process it must open files of /proc that are root's, and has
 * CAP_DAC_OVERRIDE for that. But it also opens FIFOs that the process's account could swap for links. So the capability
 * is in effect only for those files of /proc. */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/names.h"

static bool holds_back;

/* False if the capability is not ours at all. */
static bool set_override(bool on) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets) < 0 || !(sets[0].permitted & 1 << CAP_DAC_OVERRIDE))
        return false;
    sets[0].effective = (sets[0].effective & ~(1U << CAP_DAC_OVERRIDE)) | (unsigned)on << CAP_DAC_OVERRIDE;
    if (syscall(SYS_capset, &header, sets) < 0)
        abort();
    return true;
}

__attribute__((constructor)) static void hold_back(void) {
    holds_back = getenv(GUARD_ATTACH_VARIABLE) && geteuid() != 0 && set_override(false);
}

/* What follows the prefix and a number, or null. */
static const char *after_number(const char *path, const char *prefix) {
    const char *digits = path && strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
    return digits ? digits + strspn(digits, "0123456789") : NULL;
}

static bool is_for_tracing(const char *path) {
    const char *rest = after_number(path, "/proc/");
    rest = after_number(rest, "/task/") ? after_number(rest, "/task/") : rest;
    return rest && (strcmp(rest, "/mem") == 0 || strcmp(rest, "/auxv") == 0);
}

static int open_for_server(const char *path, int flags, mode_t mode) {
    bool raised = holds_back && is_for_tracing(path) && set_override(true);
    int fd = openat(AT_FDCWD, path, flags, mode);
    if (raised)
        set_override(false);
    return fd;
}

/* The label keeps ours clear of the headers' own inline versions. */
#define OPENS(name) \
    int our_##name(const char *path, int flags, mode_t mode) __asm__(#name); \
    int our_##name(const char *path, int flags, mode_t mode) { \
        return open_for_server(path, flags, mode); \
    }

OPENS(open)
OPENS(open64)
/* _FORTIFY_SOURCE calls these. */
OPENS(__open_2)
OPENS(__open64_2)
