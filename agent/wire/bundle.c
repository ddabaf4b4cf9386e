#include "wire/bundle.h"

#include <stdint.h>

char *bundle_stamp(const struct stat *status) {
    /* No program can set ctime, and the inode tells a file that was renamed into place. */
    return xformat("%jx-%jx-%jx.%lx-%jx.%lx", (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                   (uintmax_t)status->st_mtim.tv_sec, (unsigned long)status->st_mtim.tv_nsec,
                   (uintmax_t)status->st_ctim.tv_sec, (unsigned long)status->st_ctim.tv_nsec);
}
