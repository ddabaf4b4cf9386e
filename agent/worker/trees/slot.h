/* A slot is a folder, NAME-NUMBER, that holds one tree. One run has it at a time, so a second run of the same program
 * takes the next number. It is taken while a job holds a lock on it, and by a lease for a moment after an upload, which
 * bridges the time until the session starts. */
#pragma once

#include "worker/worker.h"

struct slot {
    char *top, *path;
    int lock;
};
#define SLOT_NONE \
    { .lock = -1 }

/* Takes the one that the request's run has, else the first that is free. 0 or a negative errno. */
int slot_claim(const struct worker *worker, struct slot *slot);
/* For a session: takes over the request's "tree" from its upload. False, after a refusal, when another run has it. */
bool slot_enter(const struct worker *worker, struct slot *slot);
/* Lets go. With a lease, it stays this run's for some seconds. */
void slot_leave(struct slot *slot, bool lease);

/* Counts this many bytes for the slot, and empties the longest unused others until they fit the quota. If that cannot
 * be enough it empties none, and is false. */
bool slot_reserve(const struct worker *worker, const struct slot *slot, uint64_t size, const char *program);

/* A file of this name in any slot, or null. */
char *slot_find_copy(const struct slot *slot, const char *name);
/* Describes each folder of `top`; with `clear`, each that is left once all that are not in use are deleted. */
void slots_list(const char *top, bool clear, json_t *list);
