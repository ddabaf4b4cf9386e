/* The record of a sysroot's files, index.json. Runs share it, and hold its lock only to read or write it: an entry that
 * a race has spoilt no longer fits its file, which is then fetched again. All paths here are normal. */
#pragma once

#include <stdint.h>

#include "base/digest.h"
#include "base/json.h"

struct index {
    const char *folder, *sysroot, *pin;
    /* By path: the board's "stamp", the "size", the "sha256", the mark of the "copy" when that was last compared, and
     * when it was "used". */
    json_t *files;
    json_t *changes; /* since it was read; null for a removal */
    uint64_t cap, held;
    bool measured;
};

/* Set the first three members and the cap before. */
void index_open(struct index *index);
void index_save(struct index *index);
void index_close(struct index *index);

/* The board's stamp for a copy that is still as it came, else null. */
const char *index_stamp(struct index *index, const char *path);
/* Counts a file towards the cap even if we are killed just after storing it. */
void index_expect(struct index *index, const char *path);
void index_add(struct index *index, const char *path, const char *stamp, struct digest digest);
/* For a file that is about to be replaced. It stays until then, because another run's gdb may be about to open it. */
void index_forget(struct index *index, const char *path);
/* Removes the file too. */
void index_remove(struct index *index, const char *path);
/* Removes the longest unused files, but none of those in `needed`. */
bool index_make_room(struct index *index, uint64_t size, const json_t *needed);
