/* The runs that use a tree. Each has a file in runs/, with the names that it listed. A run is live while its session
 * holds a lock on that file, and for a moment after its upload, which bridges the time until the session starts. */
#pragma once

#include "archive/entry.h"
#include "base/json.h"

#define RUNS_NAME "runs"

/* For an upload. With null, the run claims nothing and is not live. 0 or a negative errno. */
int runs_note(const char *tree, const char *run, const entry_list *listed);
/* The names that the live runs have listed, as the keys of an object. `except` may be null. Those that are over are
 * forgotten. */
json_t *runs_held(const char *tree, const char *except);
/* The lock on a tree that nothing uses, which keeps it so; else -1. */
int runs_lock_idle(const char *tree);

/* A session's hold on its tree. */
struct run_hold {
    char *path;
    int lock;
};
/* False when the tree no longer knows the run. */
bool runs_enter(struct run_hold *hold, const char *tree, const char *run);
/* Takes a zeroed one too. */
void runs_leave(struct run_hold *hold);
