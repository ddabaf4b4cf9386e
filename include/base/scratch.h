/* A private temporary folder. Its owner holds a lock on it, which tells a folder in use from one left by a crash. */
#pragma once

#include "base/memory.h"

#define SCRATCH_PREFIX "jetson-debug-scratch."

struct scratch {
    char *path;
    int lock;
};

/* Tries TMPDIR and then the usual places. Returns 0 or a negative errno. */
int scratch_make(struct scratch *scratch);
/* Takes a zeroed scratch too. */
void scratch_remove(struct scratch *scratch);
#define AUTO_SCRATCH CLEANUP(scratch_remove)
/* Removes the folders of ours that nobody holds; root removes everybody's. */
void scratch_sweep(void);
