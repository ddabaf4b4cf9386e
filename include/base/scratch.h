/* A private temporary folder. Its owner holds a lock on it, which tells a folder in use from one left by a crash. */
#pragma once

#include "base/memory.h"

#define SCRATCH_PREFIX "jetson-debug-scratch."
#define SCRATCH_IN_MEMORY "/dev/shm"

struct scratch {
    char *path;
    int lock;
};

/* TMPDIR, or else /tmp. */
const char *scratch_place(void);
/* Makes it there, or in memory when that disk is full. Returns 0 or a negative errno. */
int scratch_make(struct scratch *scratch);
/* Takes a zeroed scratch too. */
void scratch_remove(struct scratch *scratch);
#define AUTO_SCRATCH CLEANUP(scratch_remove)
/* Removes this account's folders that nobody holds. */
void scratch_sweep(void);
