#include "archive/entry.h"

#include <limits.h>
#include <string.h>

#include "wire/bundle.h"

/* Little-endian, as every host and board is. The three strings follow, each with its NUL. */
struct head {
    uint8_t kind;
    uint16_t mode;
    uint64_t size;
    int64_t seconds;
    uint32_t nanoseconds;
} __attribute__((packed));

struct entry entry_make(enum entry_kind kind, const char *name, const char *detail) {
    return (struct entry){.kind = kind, .name = xstrdup(name), .stamp = xstrdup(""), .detail = xstrdup(detail)};
}

struct entry entry_of(const char *name, const struct stat *status, const char *detail) {
    struct entry entry = entry_make(S_ISDIR(status->st_mode)   ? ENTRY_FOLDER
                                    : S_ISLNK(status->st_mode) ? ENTRY_LINK
                                                               : ENTRY_FILE,
                                    name, detail);
    entry.mode = status->st_mode & ACCESSPERMS;
    if (entry.kind == ENTRY_FILE) {
        entry.size = (uint64_t)status->st_size;
        entry.modified = status->st_mtim;
        replace(&entry.stamp, bundle_stamp(status));
    }
    return entry;
}

struct entry entry_copy(const struct entry *entry) {
    struct entry copy = *entry;
    copy.name = xstrdup(entry->name);
    copy.stamp = xstrdup(entry->stamp);
    copy.detail = xstrdup(entry->detail);
    return copy;
}

void entry_free(struct entry *entry) {
    FREE_ALL(entry->name, entry->stamp, entry->detail);
    *entry = (struct entry){0};
}

void entry_add(struct buffer *out, const struct entry *entry) {
    AUTO_BUFFER struct buffer body = {0};
    struct head head = {(uint8_t)entry->kind, (uint16_t)entry->mode, entry->size, entry->modified.tv_sec,
                        (uint32_t)entry->modified.tv_nsec};
    const char *texts[] = {entry->name, entry->stamp, entry->detail};
    buffer_add(&body, &head, sizeof head);
    for (size_t i = 0; i < COUNT(texts); i++)
        buffer_add(&body, texts[i], strlen(texts[i]) + 1);
    frame_add(out, ARCHIVE_ENTRY, body.data, body.length);
}

bool entry_read(const struct frame *frame, struct entry *entry) {
    struct head head;
    const char *texts[3];
    if (frame->type != ARCHIVE_ENTRY || frame->length < sizeof head)
        return false;
    memcpy(&head, frame->data, sizeof head);
    const char *at = frame->data + sizeof head;
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *end = memchr(at, '\0', min_size((size_t)(frame->data + frame->length - at), PATH_MAX));
        if (!end)
            return false;
        texts[i] = at;
        at = end + 1;
    }
    if (!head.kind || !strchr("fdl=~-", head.kind) || head.size >> 48 || head.nanoseconds >= 1000000000 ||
        strlen(texts[1]) >= STAMP_SIZE)
        return false;
    entry_free(entry);
    *entry = (struct entry){.kind = head.kind,
                            .mode = head.mode & ACCESSPERMS,
                            .size = head.size,
                            .modified = {head.seconds, head.nanoseconds},
                            .name = xstrdup(texts[0]),
                            .stamp = xstrdup(texts[1]),
                            .detail = xstrdup(texts[2])};
    return true;
}

static int compare(const void *left, const void *right) {
    return strcmp(((const struct entry *)left)->name, ((const struct entry *)right)->name);
}

void entries_sort(entry_list *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare);
}

struct entry *entries_find(const entry_list *sorted, const char *name) {
    struct entry key = {.name = (char *)name};
    return sorted->count ? bsearch(&key, sorted->items, sorted->count, sizeof key, compare) : NULL;
}

void entries_free(entry_list *list) {
    VEC_FOREACH(entry, *list)
        entry_free(entry);
    free(list->items);
    *list = (entry_list){0};
}
