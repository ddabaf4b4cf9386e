/* A file, folder or link, as an archive or a tree's record describes it. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "wire/frame.h"

enum { MAX_ENTRIES_IN_TREE = 200000 };

enum entry_kind {
    ENTRY_FILE = 'f',
    ENTRY_FOLDER = 'd',
    ENTRY_LINK = 'l',
    /* In answer to a request for a file. */
    ENTRY_SAME = '=',
    ENTRY_CHANGED = '~', /* ask again, with a signature */
    ENTRY_GONE = '-',
};

struct entry {
    enum entry_kind kind;
    mode_t mode;
    uint64_t size;
    struct timespec modified;
    char *name;
    char *stamp;  /* of a file, where it comes from; it changes whenever the content can have */
    char *detail; /* a link's target; why a file is gone; else see wire/tree.h */
};
typedef VEC(struct entry) entry_list;

/* No string of an entry is null. */
struct entry entry_make(enum entry_kind kind, const char *name, const char *detail);
struct entry entry_of(const char *name, const struct stat *status, const char *detail);
struct entry entry_copy(const struct entry *entry);
void entry_free(struct entry *entry);
#define AUTO_ENTRY CLEANUP(entry_free)

void entry_add(struct buffer *out, const struct entry *entry);
/* Replaces the entry. False when the frame is none. */
bool entry_read(const struct frame *frame, struct entry *entry);

/* By name, which puts a folder before what is in it. */
void entries_sort(entry_list *list);
struct entry *entries_find(const entry_list *sorted, const char *name);
void entries_free(entry_list *list);
#define AUTO_ENTRIES CLEANUP(entries_free)
