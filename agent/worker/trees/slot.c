#include "slot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "mirror.h"
#include "store.h"

enum { FORMAT_VERSION = 1, LEASE_SECONDS = 10, MAX_SLOTS = 256 };

/* slot.json: the "run" that had it last, the "program", the "size" of what was sent, and when it was "used". */
static json_t *read_label(const char *slot) {
    AUTO_FREE char *path = path_under(slot, "slot.json");
    json_t *label = NULL;
    json_read_file(path, 65536, &label);
    if (json_get_number(label, "version") == FORMAT_VERSION)
        return label;
    json_decref(label);
    return json_pack("{si}", "version", FORMAT_VERSION);
}

/* Without fsync(), which would wait for the files that have just come. */
static int write_label(const char *slot, const json_t *label) {
    AUTO_FREE char *path = path_under(slot, "slot.json");
    AUTO_FREE char *text = json_dumps(label, 0);
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = draft_open(&draft, path, 0600);
    if (r == 0)
        r = write_all(draft.fd, text, strlen(text));
    return r < 0 ? r : draft_commit(&draft);
}

static bool is_of_run(const struct worker *worker, const char *slot) {
    AUTO_JSON json_t *label = read_label(slot);
    return streq(json_get_text(label, "run"), json_get_text(worker->request, "run"));
}

/* Only the holder of the lock on the top folder may act on the answer. */
static bool is_free(const char *slot) {
    struct stat lease;
    AUTO_CLOSE int lock = folder_lock(slot, LOCK_EX | LOCK_NB);
    /* A board's clock can jump either way. */
    return lock == -ENOENT ||
           (lock >= 0 && (fstatat(lock, "lease", &lease, 0) < 0 || labs(time(NULL) - lease.st_mtime) > LEASE_SECONDS));
}

int slot_claim(const struct worker *worker, struct slot *slot) {
    int r = store_folder(worker, "trees", &slot->top);
    AUTO_CLOSE int turn = r < 0 ? r : folder_lock(slot->top, LOCK_EX);
    if (turn < 0)
        return turn;
    const char *name = json_get_text(worker->request, "folder");
    AUTO_STRV struct strv names = folder_names(slot->top);
    STRV_FOREACH(other, names) {
        AUTO_FREE char *path = path_under(slot->top, *other);
        if (after_prefix(after_prefix(*other, name), "-") && is_of_run(worker, path))
            replace(&slot->path, TAKE(path));
    }
    for (unsigned number = 0; !slot->path && number < MAX_SLOTS; number++) {
        AUTO_FREE char *path = xformat("%s/%s-%u", slot->top, name, number);
        slot->path = is_free(path) ? TAKE(path) : NULL;
    }
    r = slot->path ? folder_make(slot->path, 0755) : -EBUSY;
    slot->lock = r < 0 ? r : folder_lock(slot->path, LOCK_SH);
    if (slot->lock < 0)
        return slot->lock;
    AUTO_JSON json_t *label = read_label(slot->path);
    json_object_set(label, "run", json_object_get(worker->request, "run"));
    json_object_set_new(label, "used", json_integer(time(NULL)));
    return write_label(slot->path, label);
}

bool slot_enter(const struct worker *worker, struct slot *slot) {
    const char *path = json_get_text(worker->request, "tree");
    if (!path)
        return true;
    AUTO_FREE char *top = path_folder(path);
    AUTO_CLOSE int turn = folder_lock(top, LOCK_EX);
    if (is_of_run(worker, path))
        slot->lock = folder_lock(path, LOCK_SH);
    /* The lock holds it from now on, and goes with us however we end. */
    if (slot->lock >= 0)
        unlinkat(slot->lock, "lease", 0);
    else
        worker_refuse("busy", NULL, "Another run has taken the files that were sent for this one. Try again");
    return slot->lock >= 0;
}

void slot_leave(struct slot *slot, bool lease) {
    if (slot->lock >= 0)
        unlinkat(slot->lock, "lease", 0);
    if (slot->lock >= 0 && lease)
        mknodat(slot->lock, "lease", S_IFREG | 0600, 0);
    closep(&slot->lock);
    replace(&slot->path, NULL);
    replace(&slot->top, NULL);
}

/* What a program wrote stays, and with it the slot. */
static void evict(const char *slot) {
    AUTO_MIRROR struct mirror nothing = {.slot = slot};
    AUTO_JSON json_t *label = read_label(slot);
    AUTO_FREE char *root = mirror_path(&nothing, "");
    AUTO_FREE char *kept = path_under(slot, "kept");
    if (mirror_arrange(&nothing) == 0)
        mirror_finish(&nothing);
    json_object_del(label, "size");
    write_label(slot, label);
    if (rmdir(root) == 0 && access(kept, F_OK) < 0)
        folder_remove(slot);
}

struct tenant {
    char *path;
    json_int_t used, size;
};

static int compare_use(const void *left, const void *right) {
    const struct tenant *a = left;
    const struct tenant *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

static bool make_room(const struct slot *slot, json_int_t room) {
    AUTO_VEC VEC(struct tenant) idle = {0};
    AUTO_STRV struct strv names = folder_names(slot->top);
    json_int_t spare = 0;
    STRV_FOREACH(name, names) {
        replace(name, path_under(slot->top, *name));
        AUTO_JSON json_t *label = read_label(*name);
        json_int_t size = streq(*name, slot->path) ? 0 : json_get_number(label, "size");
        room -= size;
        if (size && is_free(*name)) {
            *VEC_ADD(idle) = (struct tenant){*name, json_get_number(label, "used"), size};
            spare += size;
        }
    }
    if (room + spare < 0)
        return false;
    if (idle.count)
        qsort(idle.items, idle.count, sizeof *idle.items, compare_use);
    VEC_FOREACH(tenant, idle)
        if (room < 0 || tenant->used < time(NULL) - KEEP_SECONDS) {
            evict(tenant->path);
            room += tenant->size;
        }
    return true;
}

bool slot_reserve(const struct worker *worker, const struct slot *slot, uint64_t size, const char *program) {
    AUTO_CLOSE int turn = folder_lock(slot->top, LOCK_EX);
    AUTO_JSON json_t *label = read_label(slot->path);
    uint64_t quota = (uint64_t)worker->config.upload_quota_mb << 20;
    if (size > quota)
        return false;
    if ((json_int_t)size == json_get_number(label, "size"))
        return true;
    json_object_set_new(label, "size", json_integer((json_int_t)size));
    json_set_text(label, "program", program);
    bool fits = make_room(slot, (json_int_t)(quota - size));
    if (fits)
        write_label(slot->path, label);
    return fits;
}

char *slot_find_copy(const struct slot *slot, const char *name) {
    AUTO_FREE char *path = xformat("%s/root/%s", slot->path, name);
    AUTO_STRV struct strv others = access(path, F_OK) < 0 ? folder_names(slot->top) : (struct strv){0};
    for (size_t i = 0; i < others.count && access(path, F_OK) < 0; i++)
        replace(&path, xformat("%s/%s/root/%s", slot->top, others.items[i], name));
    return access(path, F_OK) == 0 ? TAKE(path) : NULL;
}

void slots_list(const char *top, bool clear, json_t *list) {
    AUTO_CLOSE int turn = clear ? folder_lock(top, LOCK_EX) : -1;
    AUTO_STRV struct strv names = folder_names(top);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(top, *name);
        AUTO_FREE char *record = path_under(path, "record");
        AUTO_FREE char *about = path_under(path, "slot.json");
        AUTO_JSON json_t *label = read_label(path);
        bool in_use = !is_free(path);
        if (clear && !in_use)
            folder_remove(path);
        if (access(path, F_OK) < 0)
            continue;
        json_int_t held = (json_int_t)(store_size(path) - store_size(record) - store_size(about));
        json_int_t sent = access(about, F_OK) == 0 ? json_get_number(label, "size") : held;
        json_array_append_new(list, json_pack("{sososIsIsb}", "path", json_text(path), "program",
                                              json_text(json_get_text(label, "program")), "sent", sent, "written",
                                              held > sent ? held - sent : 0, "in_use", in_use));
    }
}
