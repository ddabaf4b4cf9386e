#include "mirror.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runs.h"
#include "wire/tree.h"

enum { MAX_NAMED = 20 };

/* Of an entry of the record. */
enum fate {
    STAYS,
    LISTED,    /* this run has it too */
    SPARE,     /* nobody needs it */
    DELETED,   /* on the host */
    DISPLACED, /* the host has something of another kind in its place, or in its folder's */
    FORGOTTEN, /* a program has put something else in its folder's place */
};

void mirror_open(struct mirror *mirror, const char *tree) {
    mirror->tree = tree;
    mirror->record = record_read(tree);
    mirror->changed = mirror->record.stale;
    mirror->sheds = mirror->record.of_one_program;
}

void mirror_free(struct mirror *mirror) {
    entries_free(&mirror->wanted);
    entries_free(&mirror->gone);
    entries_free(&mirror->others);
    record_free(&mirror->record);
    strv_free(&mirror->kept);
    strv_free(&mirror->differing);
    json_decref(mirror->held);
    free(mirror->failed);
}

bool mirror_is_held(struct mirror *mirror, const char *name) {
    if (!mirror->held)
        mirror->held = runs_held(mirror->tree, mirror->run);
    return json_object_get(mirror->held, name);
}

static enum fate own_fate(struct mirror *mirror, const struct entry *known, bool shedding) {
    const struct entry *wanted = entries_find(&mirror->wanted, known->name);
    if (wanted)
        return wanted->kind == known->kind ? LISTED : DISPLACED;
    const struct entry *gone = entries_find(&mirror->gone, known->name);
    /* Another run may have renewed it since the host was asked. */
    if (gone && !streq(gone->stamp, known->stamp))
        gone = NULL;
    if (gone && !streq(gone->detail, GONE_IF_IDLE))
        return DELETED;
    return (gone || (shedding && !record_is_fetched(known))) && !mirror_is_held(mirror, known->name) ? SPARE : STAYS;
}

uint64_t mirror_size(struct mirror *mirror, bool shedding) {
    uint64_t size = 0;
    VEC_FOREACH(entry, mirror->wanted)
        size += min_size(entry->size, (uint64_t)1 << 40);
    VEC_FOREACH(known, mirror->record.entries)
        size +=
            known->size && !record_is_fetched(known) && own_fate(mirror, known, shedding) == STAYS ? known->size : 0;
    return size;
}

int mirror_keep(const char *tree, const char *path) {
    AUTO_FREE char *folder = path_under(tree, "kept");
    AUTO_FREE char *aside = path_unused(UNDER(folder, basename(path)));
    folder_make(folder, 0755);
    return rename(path, aside) < 0 ? -errno : 0;
}

static void add_name(struct strv *names, const char *name) {
    if (names->count < MAX_NAMED)
        strv_add(names, name);
}

static int keep(struct mirror *mirror, const char *name, const char *path) {
    add_name(&mirror->kept, name);
    return mirror_keep(mirror->tree, path);
}

/* The host has had this one and has since deleted or changed it, so only the last of each name is kept. */
static int keep_fetched(struct mirror *mirror, const char *name, const char *path) {
    AUTO_FREE char *aside = xformat("%s/fetched/%s", mirror->tree, name);
    return folder_make(FOLDER_OF(aside), 0755) == 0 && rename(path, aside) == 0 ? 0 : mirror_keep(mirror->tree, path);
}

/* Python takes its compiled copy for current while the size and the second are the same, and a folder that holds only
 * such copies for a package. */
static void drop_bytecode(const char *path) {
    if (!has_suffix(path, ".py"))
        return;
    AUTO_FREE char *cache = path_under(FOLDER_OF(path), "__pycache__");
    AUTO_FREE char *stem = xstrndup(basename(path), strlen(basename(path)) - strlen("py"));
    AUTO_FREE char *of_python2 = xformat("%sc", path);
    FOREACH_IN(name, folder_names(cache))
        if (after_prefix(name, stem) && has_suffix(name, ".pyc"))
            unlink(UNDER(cache, name));
    rmdir(cache);
    unlink(of_python2);
}

static bool is_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A folder that still has a program's files stays, and so does a written file that a run may be at work on. */
static int drop(struct mirror *mirror, const struct entry *known, enum fate fate) {
    replace(&mirror->failed, record_path(mirror->tree, known->name));
    const char *path = mirror->failed;
    enum copy_state state = record_examine(known, path, true);
    if (known->kind == ENTRY_FOLDER)
        rmdir(path);
    if (known->kind == ENTRY_FOLDER || state == COPY_ABSENT)
        return 0;
    drop_bytecode(path);
    if (state == COPY_WRITTEN) {
        AUTO_CLOSE int fd = file_open(path, NULL);
        return fate == SPARE || (fate == DELETED && fd >= 0 && file_has_writer(fd)) ? 0
                                                                                    : keep(mirror, known->name, path);
    }
    if (known->kind == ENTRY_FILE && record_is_fetched(known))
        return keep_fetched(mirror, known->name, path);
    return unlink(path) < 0 ? -errno : 0;
}

static enum fate *parent_fate(const struct mirror *mirror, enum fate *fates, const struct entry *known) {
    const struct entry *parent = entries_find(&mirror->record.entries, FOLDER_OF(known->name));
    return parent ? &fates[parent - mirror->record.entries.items] : NULL;
}

/* A program may have put a link where a folder was, and what lies beyond that is not ours. */
static enum fate decide(struct mirror *mirror, enum fate *fates, const struct entry *known, bool *all_sound) {
    enum fate fate = own_fate(mirror, known, mirror->sheds);
    const enum fate *above = fate == LISTED && *all_sound ? NULL : parent_fate(mirror, fates, known);
    AUTO_FREE char *folder = known->kind == ENTRY_FOLDER ? record_path(mirror->tree, known->name) : NULL;
    if ((above && *above == FORGOTTEN) || (folder && !is_folder(folder))) {
        *all_sound = false;
        return FORGOTTEN;
    }
    if (folder && access(folder, R_OK | W_OK | X_OK) < 0)
        chmod(folder, S_IRWXU);
    return above && *above == DISPLACED ? DISPLACED : fate;
}

/* Leaves in the record only what is listed. */
static int sort_out(struct mirror *mirror) {
    entry_list *entries = &mirror->record.entries;
    AUTO_FREE enum fate *fates = xzalloc((entries->count + 1) * sizeof *fates);
    bool all_sound = true;
    int r = 0;
    for (size_t i = 0; i < entries->count; i++)
        fates[i] = decide(mirror, fates, &entries->items[i], &all_sound);
    for (size_t i = entries->count; r == 0 && i-- > 0;) {
        struct entry *known = &entries->items[i];
        enum fate *above = fates[i] == STAYS ? parent_fate(mirror, fates, known) : NULL;
        if (above && *above != LISTED)
            *above = STAYS;
        if (fates[i] == STAYS)
            *VEC_ADD(mirror->others) = entry_copy(known);
        else if (fates[i] != LISTED && fates[i] != FORGOTTEN)
            r = drop(mirror, known, fates[i]);
        mirror->changed |= fates[i] != STAYS && fates[i] != LISTED;
        if (fates[i] != LISTED)
            known->kind = ENTRY_GONE;
    }
    entries_sort(&mirror->others);
    return r;
}

static int place_file(struct mirror *mirror, const struct entry *known, struct entry *wanted, const char *path) {
    bool is_code = streq(wanted->detail, SENT_AS_CODE);
    bool host_same = known && streq(known->stamp, wanted->stamp) && !streq(wanted->detail, SENT_UNSURE);
    enum copy_state state = record_examine(known, path, !host_same || is_code);
    struct stat status;
    bool stands = state == COPY_WRITTEN && host_same && !is_code && !entry_is_lacking(known) &&
                  lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    bool current = state >= COPY_INTACT && host_same && known->mode == wanted->mode;
    if (current || stands)
        replace(&wanted->detail, xstrdup(known->detail));
    else
        record_note_lacking(wanted, path);
    if (stands)
        add_name(&mirror->differing, wanted->name);
    if (current && state == COPY_INTACT && !record_is_fetched(known) && chmod(path, wanted->mode) == 0)
        record_note_sent(wanted, path, known->detail);
    mirror->changed |= !stands && !(current && state == COPY_UNTOUCHED);
    /* An older copy stays until the new one replaces it, as the basis of a delta. */
    return state == COPY_WRITTEN && !stands ? keep(mirror, wanted->name, path) : 0;
}

static int place(struct mirror *mirror, struct entry *wanted) {
    const struct entry *known = entries_find(&mirror->record.entries, wanted->name);
    replace(&mirror->failed, record_path(mirror->tree, wanted->name));
    const char *path = mirror->failed;
    known = known && known->kind != ENTRY_GONE ? known : NULL;
    if (wanted->kind == ENTRY_FILE)
        return place_file(mirror, known, wanted, path);
    AUTO_FREE char *target = wanted->kind == ENTRY_LINK ? path_of_symlink(path) : NULL;
    bool host_same = known && streq(known->detail, wanted->detail) && known->mode == wanted->mode;
    mirror->changed |= !host_same;
    if (wanted->kind == ENTRY_LINK ? target && (host_same || streq(target, wanted->detail)) : is_folder(path))
        return 0;
    enum copy_state state = record_examine(known, path, true);
    int r = state == COPY_ABSENT    ? 0
            : state == COPY_WRITTEN ? keep(mirror, wanted->name, path)
            : unlink(path) < 0      ? -errno
                                    : 0;
    if (r == 0 && (wanted->kind == ENTRY_LINK ? symlink(wanted->detail, path) : mkdir(path, S_IRWXU)) < 0)
        r = -errno;
    return r;
}

static bool takes_held_alias(struct mirror *mirror) {
    VEC_FOREACH(wanted, mirror->wanted) {
        const struct entry *known =
            streq(wanted->stamp, STAMP_OF_ALIAS) ? entries_find(&mirror->record.entries, wanted->name) : NULL;
        if (known && streq(known->stamp, STAMP_OF_ALIAS) && !streq(known->detail, wanted->detail) &&
            mirror_is_held(mirror, known->name))
            return true;
    }
    return false;
}

static int write_record(struct mirror *mirror) {
    /* These share the strings of the two lists. */
    AUTO_VEC entry_list all = {0};
    VEC_FOREACH(entry, mirror->wanted)
        *VEC_ADD(all) = *entry;
    VEC_FOREACH(entry, mirror->others)
        *VEC_ADD(all) = *entry;
    if (mirror->others.count)
        entries_sort(&all);
    int r = mirror->changed ? record_write(mirror->tree, &all) : 0;
    mirror->changed = r < 0;
    return r;
}

int mirror_arrange(struct mirror *mirror) {
    replace(&mirror->failed, record_path(mirror->tree, ""));
    int r = takes_held_alias(mirror) ? -EBUSY : folder_make(mirror->failed, 0755);
    if (r == 0)
        r = sort_out(mirror);
    for (size_t i = 0; r == 0 && i < mirror->wanted.count; i++)
        r = place(mirror, &mirror->wanted.items[i]);
    /* If we are killed, what has come by then must not pass for a program's. */
    return r < 0 ? r : write_record(mirror);
}

void mirror_note(struct mirror *mirror, struct entry *file, const char *sha256, bool loose) {
    AUTO_FREE char *path = record_path(mirror->tree, file->name);
    record_note_sent(file, path, sha256);
    if (loose)
        replace(&file->stamp, xstrdup(""));
    drop_bytecode(path);
    mirror->changed = true;
}

static void set_modes(const struct mirror *mirror, const entry_list *entries, bool only_closed) {
    for (size_t i = entries->count; i-- > 0;) {
        const struct entry *entry = &entries->items[i];
        bool is_due = entry->kind == ENTRY_FOLDER && !(only_closed && (entry->mode & S_IRWXU) == S_IRWXU);
        AUTO_FREE char *path = is_due ? record_path(mirror->tree, entry->name) : NULL;
        if (path)
            chmod(path, entry->mode);
    }
}

int mirror_finish(struct mirror *mirror) {
    set_modes(mirror, &mirror->others, true);
    set_modes(mirror, &mirror->wanted, false);
    return write_record(mirror);
}

/* Whether something above the name is no folder in the sorted list. */
static bool is_displaced(const entry_list *entries, const char *name) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(name, (size_t)(slash - name));
        const struct entry *above = entries_find(entries, folder);
        if (above && above->kind != ENTRY_FOLDER)
            return true;
    }
    return false;
}

int mirror_note_fetched(struct mirror *mirror) {
    VEC_FOREACH(entry, mirror->wanted)
        if (!record_note_fetched(entry))
            return -EBADMSG;
    VEC_FOREACH(known, mirror->record.entries) {
        struct entry *fetched = entries_find(&mirror->wanted, known->name);
        if (fetched && fetched->kind == ENTRY_FOLDER && known->kind == ENTRY_FOLDER) {
            entry_free(fetched);
            *fetched = entry_copy(known);
        } else if (!fetched && !is_displaced(&mirror->wanted, known->name)) {
            *VEC_ADD(mirror->others) = entry_copy(known);
        }
    }
    mirror->changed = true;
    return write_record(mirror);
}

int mirror_empty(const char *tree) {
    AUTO_MIRROR struct mirror nothing = {0};
    mirror_open(&nothing, tree);
    nothing.sheds = true;
    int r = mirror_arrange(&nothing);
    return r < 0 ? r : mirror_finish(&nothing);
}
