/* The files that a dead process had its code from. A Jetson's cores have no build ids, so whether a file is still the
 * same must be found out by other means. */
#pragma once

#include "base/json.h"
#include "dump.h"

struct mapped_file {
    char *path; /* as the process knew it */
    char *at;   /* where it is on the board, or null */
    int fd;
    uint64_t start, end, inode;
    bool has_code;
    enum {
        FILE_SAME,
        FILE_TOUCHED, /* it has been written since, but nothing shows that it is another build */
        FILE_OTHER,
        FILE_MISSING,
    } state;
};
typedef VEC(struct mapped_file) mapped_files;

/* Opens them, by the record of wire/crashes.h. It reads none of them. */
mapped_files mapped_open(const json_t *record, bool in_container);
/* Holds a file against what the core has of it. */
void mapped_judge(struct mapped_file *file, struct dump *dump);
/* Adds where a path of the process may be on the board, as a rootfs and a path in that. The lists are the lines of its
 * mountinfo and of ours. */
void mounts_trace(const struct strv *theirs, const struct strv *ours, const char *path, struct strv *places);
