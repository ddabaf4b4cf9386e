/* Keeps a tree's root/ as a folder would be that the host and its runs share: of two versions of a file, the one that
 * was written last. What a program wrote is never deleted. Where it must make way, it moves to kept/. The caller holds
 * the tree's lock. Functions that return int give 0 or a negative errno. */
#pragma once

#include "base/json.h"
#include "record.h"

struct mirror {
    const char *tree;
    const char *run; /* may be null */
    /* What this run needs, as the host has it. Once arranged, each has its detail as in the record. */
    entry_list wanted;
    entry_list gone; /* sorted; what the host has said of other runs' entries */
    bool sheds;      /* all that other runs have sent is to go, unless one of them is live */

    entry_list others;     /* what stays of other runs */
    struct strv kept;      /* the first of the names that were moved */
    struct strv differing; /* and of those whose program's version stands in place of the host's */
    char *failed;          /* the path at which an error came */
    struct record record;
    json_t *held;
    bool changed;
};

void mirror_open(struct mirror *mirror, const char *tree);
/* The bytes that the tree would then hold of the host's. */
uint64_t mirror_size(struct mirror *mirror, bool shedding);
/* Does all that takes no content. -EBUSY when a live run has another link under the name of an alias. */
int mirror_arrange(struct mirror *mirror);
/* Notes that a file has arrived. */
void mirror_note(struct mirror *mirror, struct entry *file, const char *sha256, bool loose);
/* Writes the record, and gives the folders their modes. */
int mirror_finish(struct mirror *mirror);
/* In place of those three: takes `wanted` for results that the host has fetched. */
int mirror_note_fetched(struct mirror *mirror);
bool mirror_is_held(struct mirror *mirror, const char *name);
void mirror_free(struct mirror *mirror);
#define AUTO_MIRROR CLEANUP(mirror_free)

/* Deletes what the host has sent, and leaves what programs wrote. */
int mirror_empty(const char *tree);
/* Moves a file or folder to kept/, where nothing is replaced. */
int mirror_keep(const char *tree, const char *path);
