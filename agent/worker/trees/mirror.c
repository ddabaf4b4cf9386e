#include "mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/bundle.h"

enum { FORMAT_VERSION = 1, DIGEST_LENGTH = 64, MAX_NAMED = 20 };

struct record {
    entry_list entries;
    bool rebooted; /* a power cut can leave a file with zeros, and the same stamp */
};

char *mirror_path(const struct mirror *mirror, const char *name) {
    return xformat("%s/root/%s", mirror->slot, name);
}

void mirror_free(struct mirror *mirror) {
    entries_free(&mirror->entries);
    strv_free(&mirror->kept);
    free(mirror->failed);
}

bool mirror_is_sound(const entry_list *entries) {
    VEC_FOREACH(entry, *entries) {
        AUTO_FREE char *folder = path_folder(entry->name);
        const struct entry *parent = entries_find(entries, folder);
        if (!path_is_plain(entry->name) || !strchr("fdl", (int)entry->kind) ||
            (entry > entries->items && strcmp(entry[-1].name, entry->name) >= 0) ||
            (strchr(entry->name, '/') && (!parent || parent->kind != ENTRY_FOLDER)))
            return false;
    }
    return true;
}

static char *heading(void) {
    AUTO_FREE char *boot = NULL;
    file_read_text("/proc/sys/kernel/random/boot_id", 64, &boot);
    return xformat("%d %s", FORMAT_VERSION, boot ? boot : "");
}

/* Without one, every file counts as a program's. */
static void read_record(const struct mirror *mirror, struct record *record) {
    AUTO_FREE char *path = path_under(mirror->slot, "record");
    AUTO_FREE char *now = heading();
    AUTO_BUFFER struct buffer bytes = {0};
    struct frame frame;
    if (file_read(path, 1 << 30, &bytes) < 0 || frame_take(&bytes, &frame) <= 0 ||
        strtol(frame.data, NULL, 10) != FORMAT_VERSION)
        return;
    record->rebooted = frame.length != strlen(now) || memcmp(frame.data, now, frame.length) != 0;
    for (struct entry entry = {0}; frame_take(&bytes, &frame) > 0 && entry_read(&frame, &entry);
         entry = (struct entry){0})
        *VEC_ADD(record->entries) = entry;
    if (!mirror_is_sound(&record->entries))
        entries_free(&record->entries);
}

static int write_record(const struct mirror *mirror) {
    AUTO_FREE char *path = path_under(mirror->slot, "record");
    AUTO_FREE char *now = heading();
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    frame_add(&bytes, PARCEL_NOTE, now, strlen(now));
    VEC_FOREACH(entry, mirror->entries)
        entry_add(&bytes, entry);
    int r = draft_open(&draft, path, 0600);
    if (r == 0)
        r = write_all(draft.fd, bytes.data, bytes.length);
    return r < 0 ? r : draft_commit(&draft);
}

void mirror_note(const struct mirror *mirror, struct entry *file, const char *sha256) {
    AUTO_FREE char *path = mirror_path(mirror, file->name);
    struct stat status;
    AUTO_FREE char *stamp = lstat(path, &status) == 0 ? bundle_stamp(&status) : NULL;
    replace(&file->detail, stamp ? xformat("%.*s %s", DIGEST_LENGTH, sha256, stamp) : xstrdup(""));
}

enum finding {
    ABSENT,
    THEIRS,
    OURS,      /* but of no use as it is */
    INTACT,    /* as it was sent */
    UNTOUCHED, /* and its stamp is too */
};

static enum finding examine(const struct record *record, const char *name, const char *path) {
    const struct entry *sent = entries_find(&record->entries, name);
    struct stat status;
    struct digest digest;
    if (lstat(path, &status) < 0)
        return ABSENT;
    AUTO_FREE char *target = S_ISLNK(status.st_mode) ? path_of_symlink(path) : NULL;
    if (!sent || sent->kind != ENTRY_FILE || !S_ISREG(status.st_mode))
        return sent && sent->kind == ENTRY_LINK && streq(target, sent->detail) ? OURS : THEIRS;
    if (strlen(sent->detail) <= DIGEST_LENGTH)
        return OURS;
    AUTO_FREE char *stamp = bundle_stamp(&status);
    bool same = streq(stamp, sent->detail + DIGEST_LENGTH + 1);
    if (same && !record->rebooted)
        return UNTOUCHED;
    return digest_file(path, &digest) == 0 && after_prefix(sent->detail, digest.hex) ? INTACT : same ? OURS : THEIRS;
}

/* Nothing in kept/ is replaced, so a name may get a number. */
static int keep(struct mirror *mirror, const char *name, const char *path) {
    AUTO_FREE char *folder = path_under(mirror->slot, "kept");
    AUTO_FREE char *aside = path_under(folder, basename(name));
    struct stat status;
    for (unsigned number = 1; lstat(aside, &status) == 0; number++)
        replace(&aside, xformat("%s/%.240s.%u", folder, basename(name), number));
    folder_make(folder, 0755);
    if (mirror->kept.count < MAX_NAMED)
        strv_add(&mirror->kept, name);
    return rename(path, aside) < 0 ? -errno : 0;
}

static int clear_away(struct mirror *mirror, enum finding found, const char *name, const char *path) {
    return found == ABSENT ? 0 : found == THEIRS ? keep(mirror, name, path) : unlink(path) < 0 ? -errno : 0;
}

static bool is_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A program may have put a link where a folder was, and what lies beyond that is not ours. */
static void unlock_folders(const struct mirror *mirror, struct record *record) {
    VEC_FOREACH(sent, record->entries) {
        AUTO_FREE char *folder = path_folder(sent->name);
        AUTO_FREE char *path = sent->kind == ENTRY_FOLDER ? mirror_path(mirror, sent->name) : NULL;
        const struct entry *parent = entries_find(&record->entries, folder);
        if ((parent && parent->kind != ENTRY_FOLDER) || (path && !is_folder(path)))
            sent->kind = ENTRY_GONE;
        else if (path && access(path, R_OK | W_OK | X_OK) < 0)
            chmod(path, S_IRWXU);
    }
}

/* A folder that still has a program's files stays. */
static int drop(struct mirror *mirror, const struct record *record, const struct entry *sent) {
    const struct entry *wanted = entries_find(&mirror->entries, sent->name);
    if (sent->kind == ENTRY_GONE || (wanted && wanted->kind == sent->kind))
        return 0;
    replace(&mirror->failed, mirror_path(mirror, sent->name));
    if (sent->kind != ENTRY_FOLDER)
        return clear_away(mirror, examine(record, sent->name, mirror->failed), sent->name, mirror->failed);
    rmdir(mirror->failed);
    return 0;
}

static int place_file(struct mirror *mirror, const struct record *record, struct entry *wanted, const char *path) {
    const struct entry *sent = entries_find(&record->entries, wanted->name);
    enum finding found = examine(record, wanted->name, path);
    bool current = found >= INTACT && streq(sent->stamp, wanted->stamp) && sent->mode == wanted->mode;
    replace(&wanted->detail, xstrdup(current ? sent->detail : ""));
    if (current && found == INTACT && chmod(path, wanted->mode) == 0)
        mirror_note(mirror, wanted, sent->detail);
    /* An older copy stays until the new one replaces it, as the basis of a delta. */
    return found == THEIRS ? keep(mirror, wanted->name, path) : 0;
}

static int place(struct mirror *mirror, const struct record *record, struct entry *wanted) {
    replace(&mirror->failed, mirror_path(mirror, wanted->name));
    const char *path = mirror->failed;
    if (wanted->kind == ENTRY_FILE)
        return place_file(mirror, record, wanted, path);
    AUTO_FREE char *target = path_of_symlink(path);
    if (wanted->kind == ENTRY_LINK ? streq(target, wanted->detail) : is_folder(path))
        return 0;
    int r = clear_away(mirror, examine(record, wanted->name, path), wanted->name, path);
    if (r == 0 && (wanted->kind == ENTRY_LINK ? symlink(wanted->detail, path) : mkdir(path, S_IRWXU)) < 0)
        r = -errno;
    return r;
}

int mirror_arrange(struct mirror *mirror) {
    struct record record = {0};
    read_record(mirror, &record);
    unlock_folders(mirror, &record);
    mirror->failed = mirror_path(mirror, "");
    int r = folder_make(mirror->failed, 0755);
    for (size_t i = record.entries.count; r == 0 && i-- > 0;)
        r = drop(mirror, &record, &record.entries.items[i]);
    bool lacking = false;
    for (size_t i = 0; r == 0 && i < mirror->entries.count; i++) {
        r = place(mirror, &record, &mirror->entries.items[i]);
        lacking |= entry_is_lacking(&mirror->entries.items[i]);
    }
    entries_free(&record.entries);
    /* If we are killed, what has come by then must not pass for a program's. */
    return r == 0 && lacking ? write_record(mirror) : r;
}

int mirror_finish(struct mirror *mirror) {
    for (size_t i = mirror->entries.count; i-- > 0;) {
        const struct entry *entry = &mirror->entries.items[i];
        AUTO_FREE char *path = entry->kind == ENTRY_FOLDER ? mirror_path(mirror, entry->name) : NULL;
        if (path)
            chmod(path, entry->mode);
    }
    return write_record(mirror);
}
