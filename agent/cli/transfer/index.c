#include "index.h"

#include <errno.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "loop/watch.h"
#include "wire/bundle.h"

enum { FORMAT_VERSION = 1, HOUR = 3600, LOCK_MS = 1000 };

/* A run that was suspended may hold the lock for ever, so we go on without it. */
static int take_turn(const struct index *index) {
    int64_t deadline = now_ms() + LOCK_MS;
    int lock = -1;
    while ((lock = folder_lock(index->folder, LOCK_EX | LOCK_NB)) == -EWOULDBLOCK && now_ms() < deadline)
        loop_await(-1, now_ms() + 5);
    return lock;
}

/* Null when it is damaged, in another format or of another board. */
static json_t *read_files(const struct index *index) {
    AUTO_JSON json_t *all = NULL;
    json_read_file(UNDER(index->folder, "index.json"), 64 << 20, &all);
    json_t *files = json_object_get(all, "files");
    bool good = json_get_number(all, "version") == FORMAT_VERSION && streq(json_get_text(all, "pin"), index->pin);
    return good && json_is_object(files) ? json_incref(files) : NULL;
}

static void write_files(const struct index *index, json_t *files) {
    AUTO_FREE char *path = path_under(index->folder, "index.json");
    AUTO_JSON json_t *all = json_pack("{sisssO}", "version", FORMAT_VERSION, "pin", index->pin, "files", files);
    if (json_write_file(path, all) < 0)
        unlink(path);
}

void index_open(struct index *index) {
    AUTO_CLOSE int lock = take_turn(index);
    index->changes = json_object();
    index->files = read_files(index);
    if (index->files)
        return;
    /* It is a cache, so it is simply made again. */
    folder_remove(index->sysroot);
    folder_make(index->sysroot, 0700);
    index->files = json_object();
    write_files(index, index->files);
}

void index_save(struct index *index) {
    if (!json_object_size(index->changes))
        return;
    AUTO_CLOSE int lock = take_turn(index);
    AUTO_JSON json_t *latest = read_files(index);
    JSON_MEMBERS(path, entry, index->changes)
        if (json_is_null(entry))
            json_object_del(latest, path);
        else
            json_object_set(latest, path, entry);
    write_files(index, latest ? latest : index->files);
    json_object_clear(index->changes);
}

void index_close(struct index *index) {
    json_decref(index->files);
    json_decref(index->changes);
}

static uint64_t size_on_disk(const struct index *index, const char *path) {
    AUTO_FREE char *file = xformat("%s%s", index->sysroot, path);
    struct stat status;
    return lstat(file, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

/* Changes with any write to the file, and at each boot: a power cut can leave it with zeros, and the same times. */
static char *mark_of(const char *file) {
    static char *boot;
    struct stat status;
    if (!boot && file_read_text("/proc/sys/kernel/random/boot_id", 64, &boot) < 0)
        boot = xstrdup("");
    AUTO_FREE char *stamp = lstat(file, &status) == 0 ? bundle_stamp(&status) : NULL;
    return stamp ? xformat("%s %.8s", stamp, boot) : NULL;
}

void index_add(struct index *index, const char *path, const char *stamp, struct digest digest) {
    AUTO_FREE char *file = xformat("%s%s", index->sysroot, path);
    AUTO_FREE char *mark = mark_of(file);
    uint64_t size = size_on_disk(index, path);
    AUTO_JSON json_t *entry = json_pack("{sssIsssosI}", "stamp", stamp, "size", (json_int_t)size, "sha256", digest.hex,
                                        "copy", json_text(mark), "used", (json_int_t)time(NULL));
    index->held += index->measured ? size : 0;
    json_object_set(index->files, path, entry);
    json_object_set(index->changes, path, entry);
}

const char *index_stamp(struct index *index, const char *path) {
    AUTO_FREE char *file = xformat("%s%s", index->sysroot, path);
    const json_t *entry = json_object_get(index->files, path);
    AUTO_FREE char *mark = json_get_text(entry, "stamp") ? mark_of(file) : NULL;
    struct digest digest;
    if (!mark || size_on_disk(index, path) != (uint64_t)json_get_number(entry, "size"))
        return NULL;
    bool untouched = streq(mark, json_get_text(entry, "copy"));
    if (untouched && json_get_number(entry, "used") > time(NULL) - HOUR)
        return json_get_text(entry, "stamp");
    snprintf(digest.hex, sizeof digest.hex, "%s", json_get_text_or(entry, "sha256", ""));
    if (!untouched && (digest_file(file, &digest) < 0 || !streq(digest.hex, json_get_text(entry, "sha256"))))
        return NULL;
    index_add(index, path, json_get_text(entry, "stamp"), digest);
    return json_get_text(json_object_get(index->files, path), "stamp");
}

void index_expect(struct index *index, const char *path) {
    json_object_set_new(index->files, path, json_object());
    json_object_set_new(index->changes, path, json_object());
}

void index_forget(struct index *index, const char *path) {
    index->held -= min_size(index->held, size_on_disk(index, path));
    if (json_object_get(index->files, path))
        json_object_set_new(index->changes, path, json_null());
    json_object_del(index->files, path);
}

void index_remove(struct index *index, const char *path) {
    /* The path may be the index's own key, which goes with its entry. */
    AUTO_FREE char *file = xformat("%s%s", index->sysroot, path);
    index_forget(index, path);
    unlink(file);
}

bool index_make_room(struct index *index, uint64_t size, const json_t *needed) {
    JSON_MEMBERS(path, entry, index->measured ? NULL : index->files)
        index->held += size_on_disk(index, path);
    index->measured = true;
    while (size <= index->cap && index->held + size > index->cap) {
        const char *oldest = NULL;
        JSON_MEMBERS(path, entry, index->files)
            if (!json_object_get(needed, path) &&
                (!oldest ||
                 json_get_number(entry, "used") < json_get_number(json_object_get(index->files, oldest), "used")))
                oldest = path;
        if (!oldest)
            return false;
        index_remove(index, oldest);
    }
    return size <= index->cap;
}
