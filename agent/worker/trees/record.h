/* A tree's record lists the files that the host and the board have had alike: those that were sent, and those that were
 * fetched. All else in the tree is a program's. A file's entry has the host's stamp of that time. Its detail is the
 * SHA-256, a mark, and the stamp of the board's copy. While the content has yet to come, it is a minus and the
 * stamp of an older copy. */
#pragma once

#include "archive/entry.h"

#define RECORD_NAME "record"

struct record {
    entry_list entries;  /* sorted, and with each entry's folder */
    bool of_one_program; /* as release 1.1 wrote it */
    bool stale;          /* it must be written again even if nothing changes */
};

/* Without one, it is empty. */
struct record record_read(const char *tree);
int record_write(const char *tree, const entry_list *entries);
void record_free(struct record *record);
#define AUTO_RECORD CLEANUP(record_free)

/* Whether a list is sorted, has each entry's folder, and stays below root/. */
bool entries_are_sound(const entry_list *entries);
/* Where an entry of that name lies. */
char *record_path(const char *tree, const char *name);

/* Notes that the content has yet to come, and that what is at this path is ours to replace. */
void record_note_lacking(struct entry *file, const char *path);
bool entry_is_lacking(const struct entry *entry);
/* Notes that the file at this path is now the host's, with that content. */
void record_note_sent(struct entry *file, const char *path, const char *sha256);
/* Turns an entry as the host reports it after a fetch into the record's. False if it makes no sense. */
bool record_note_fetched(struct entry *entry);
bool record_is_fetched(const struct entry *entry);

enum copy_state {
    COPY_ABSENT,
    COPY_WRITTEN,   /* by a program */
    COPY_USELESS,   /* ours, but not what the entry says */
    COPY_INTACT,    /* as the entry says */
    COPY_UNTOUCHED, /* and its stamp is too */
};
/* The entry may be null. Unless `thorough`, a file with a new time counts as written, whatever its content. */
enum copy_state record_examine(const struct entry *entry, const char *path, bool thorough);
