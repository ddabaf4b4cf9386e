/* Makes a slot's root/ what the host's list says. The slot's record tells our files from those that a program wrote,
 * which are never deleted: one that is in the way moves to kept/. */
#pragma once

#include "base/strv.h"
#include "parcel/entry.h"

struct mirror {
    const char *slot;
    /* As the host has them. The detail of a file whose copy is current has its hash and stamp; else it is empty. */
    entry_list entries;
    struct strv kept; /* the first of the names that were moved */
    char *failed;     /* the path at which an error came */
};

/* Whether a list is sorted, has each entry's folder, and stays below root/. */
bool mirror_is_sound(const entry_list *entries);
/* Does all that takes no content. These two return 0 or a negative errno. */
int mirror_arrange(struct mirror *mirror);
/* Writes the record, and gives the folders their modes. */
int mirror_finish(struct mirror *mirror);
/* Notes that a file has arrived. */
void mirror_note(const struct mirror *mirror, struct entry *file, const char *sha256);
char *mirror_path(const struct mirror *mirror, const char *name);
void mirror_free(struct mirror *mirror);
#define AUTO_MIRROR CLEANUP(mirror_free)

static inline bool entry_is_lacking(const struct entry *entry) {
    return entry->kind == ENTRY_FILE && !*entry->detail;
}
