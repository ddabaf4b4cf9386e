#include "record.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/bundle.h"

enum { FORMAT_VERSION = 2, DIGEST_LENGTH = 64 };

enum mark {
    MARK_SENT = ' ',
    MARK_FETCHED = '+',
    MARK_DOUBTED = '?', /* sent before the last boot: a power cut can leave a file with zeros, and the same stamp */
};
/* A folder or link has no mark, and no other use for its stamp. */
#define STAMP_OF_FETCHED "fetched"

char *record_path(const char *tree, const char *name) {
    return xformat("%s/root/%s", tree, name);
}

bool entries_are_sound(const entry_list *entries) {
    AUTO_FREE char *checked = NULL;
    VEC_FOREACH(entry, *entries) {
        if (!path_is_plain(entry->name) || !strchr("fdl", (int)entry->kind) ||
            (entry > entries->items && strcmp(entry[-1].name, entry->name) >= 0))
            return false;
        AUTO_FREE char *folder = strchr(entry->name, '/') ? path_folder(entry->name) : NULL;
        if (!folder || streq(folder, checked))
            continue;
        const struct entry *parent = entries_find(entries, folder);
        if (!parent || parent->kind != ENTRY_FOLDER)
            return false;
        replace(&checked, TAKE(folder));
    }
    return true;
}

static char *heading(void) {
    AUTO_FREE char *boot = file_text("/proc/sys/kernel/random/boot_id");
    return xformat("%d %s", FORMAT_VERSION, boot ? boot : "");
}

static int mark_of(const struct entry *entry) {
    return entry->kind == ENTRY_FILE && entry->detail[0] != '-' && strlen(entry->detail) > DIGEST_LENGTH
               ? entry->detail[DIGEST_LENGTH]
               : 0;
}

struct record record_read(const char *tree) {
    AUTO_FREE char *now = heading();
    AUTO_BUFFER struct buffer bytes = {0};
    struct record record = {.stale = true};
    struct frame frame;
    long version = file_read(UNDER(tree, RECORD_NAME), 1 << 30, &bytes) == 0 && frame_take(&bytes, &frame) > 0
                       ? strtol(frame.data, NULL, 10)
                       : 0;
    if (version < 1 || version > FORMAT_VERSION)
        return record;
    record.of_one_program = version == 1;
    record.stale = frame.length != strlen(now) || memcmp(frame.data, now, frame.length) != 0;
    for (struct entry entry = {0}; frame_take(&bytes, &frame) > 0 && entry_read(&frame, &entry);
         entry = (struct entry){0}) {
        if (record.stale && mark_of(&entry) == MARK_SENT)
            entry.detail[DIGEST_LENGTH] = MARK_DOUBTED;
        *VEC_ADD(record.entries) = entry;
    }
    if (!entries_are_sound(&record.entries))
        entries_free(&record.entries);
    return record;
}

int record_write(const char *tree, const entry_list *entries) {
    AUTO_FREE char *path = path_under(tree, RECORD_NAME);
    AUTO_FREE char *now = heading();
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    frame_add(&bytes, ARCHIVE_NOTE, now, strlen(now));
    VEC_FOREACH(entry, *entries)
        entry_add(&bytes, entry);
    int r = draft_open(&draft, path, 0600);
    if (r == 0)
        r = write_all(draft.fd, bytes.data, bytes.length);
    return r < 0 ? r : draft_commit(&draft);
}

void record_free(struct record *record) {
    entries_free(&record->entries);
}

void record_note_lacking(struct entry *file, const char *path) {
    struct stat status;
    AUTO_FREE char *stamp = lstat(path, &status) == 0 ? bundle_stamp(&status) : NULL;
    replace(&file->detail, xformat("-%s", stamp ? stamp : ""));
}

bool entry_is_lacking(const struct entry *entry) {
    return entry->kind == ENTRY_FILE && !mark_of(entry);
}

void record_note_sent(struct entry *file, const char *path, const char *sha256) {
    struct stat status;
    AUTO_FREE char *stamp = lstat(path, &status) == 0 ? bundle_stamp(&status) : NULL;
    replace(&file->detail, stamp ? xformat("%.*s%c%s", DIGEST_LENGTH, sha256, MARK_SENT, stamp) : xstrdup(""));
}

bool record_note_fetched(struct entry *entry) {
    if (entry->kind != ENTRY_FILE)
        replace(&entry->stamp, xstrdup(STAMP_OF_FETCHED));
    else if (mark_of(entry) == ' ')
        entry->detail[DIGEST_LENGTH] = MARK_FETCHED;
    return record_is_fetched(entry);
}

bool record_is_fetched(const struct entry *entry) {
    return entry->kind == ENTRY_FILE ? mark_of(entry) == MARK_FETCHED : streq(entry->stamp, STAMP_OF_FETCHED);
}

/* A stamp ends with the time of the inode's last change, which a new link or mode moves too. */
static bool has_same_times(const char *stamp, const char *other) {
    return strncmp(stamp, other, (size_t)(strrchr(stamp, '-') - stamp) + 1) == 0;
}

enum copy_state record_examine(const struct entry *entry, const char *path, bool thorough) {
    struct stat status;
    struct digest digest;
    if (lstat(path, &status) < 0)
        return COPY_ABSENT;
    if (entry && entry->kind == ENTRY_FOLDER && S_ISDIR(status.st_mode))
        return COPY_UNTOUCHED;
    AUTO_FREE char *target = S_ISLNK(status.st_mode) ? path_of_symlink(path) : NULL;
    if (!entry || entry->kind != ENTRY_FILE || !S_ISREG(status.st_mode))
        return entry && entry->kind == ENTRY_LINK && streq(target, entry->detail) ? COPY_UNTOUCHED : COPY_WRITTEN;
    AUTO_FREE char *stamp = bundle_stamp(&status);
    /* An upload that was killed may have stored it, with the host's time or a second more. */
    bool arrived = (uint64_t)status.st_size == entry->size &&
                   (uint64_t)status.st_mtime - (uint64_t)entry->modified.tv_sec <= 1 &&
                   status.st_mtim.tv_nsec == entry->modified.tv_nsec;
    if (entry_is_lacking(entry))
        return arrived || streq(stamp, after_prefix(entry->detail, "-")) ? COPY_USELESS : COPY_WRITTEN;
    const char *noted = entry->detail + DIGEST_LENGTH + 1;
    if (streq(stamp, noted) && mark_of(entry) != MARK_DOUBTED)
        return COPY_UNTOUCHED;
    if ((uint64_t)status.st_size == entry->size && (thorough || has_same_times(stamp, noted)) &&
        digest_file(path, &digest) == 0 && after_prefix(entry->detail, digest.hex))
        return COPY_INTACT;
    return streq(stamp, noted) ? COPY_USELESS : COPY_WRITTEN;
}
