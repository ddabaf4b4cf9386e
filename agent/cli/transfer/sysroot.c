#include "sysroot.h"

#include <errno.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/bundle.h"
#include "wire/schema.h"

enum { FORMAT_VERSION = 1, USUAL_CAP_MB = 8192, HOUR = 3600 };

/* One request. It holds the folder's lock throughout, so two runs take turns. */
struct update {
    struct sysroot *sysroot;
    json_t *files; /* the index: by normal path, its "stamp", "size" and when it was "used" */
    bool changed;
    struct strv paths;
    struct buffer in;
    struct bundle_reader reader;
    struct draft draft; /* not open for a file that is being passed over */
    json_t *entry;
    uint64_t cap, held, received;
    bool measured;
    struct progress progress;
};

static char *board_folder(const char *name) {
    AUTO_FREE char *top = xdg_folder("XDG_CACHE_HOME", ".cache");
    return xformat("%s/boards/%s", top, name);
}

int sysroot_open(struct sysroot *sysroot, struct client *client) {
    *sysroot = (struct sysroot){.client = client, .folder = board_folder(client->board.name), .seen = json_object()};
    sysroot->path = path_under(sysroot->folder, "sysroot");
    int r = folder_make(sysroot->folder, 0700);
    if (r == 0)
        r = folder_make(sysroot->path, 0700);
    return r < 0 ? fail("cannot make %s: %s. Set XDG_CACHE_HOME to a folder of your own", sysroot->path, strerror(-r))
                 : 0;
}

void sysroot_close(struct sysroot *sysroot) {
    free(sysroot->folder);
    free(sysroot->path);
    json_decref(sysroot->seen);
}

int sysroot_clear(const char *board_name) {
    AUTO_FREE char *folder = board_folder(board_name);
    AUTO_CLOSE int lock = folder_lock(folder, LOCK_EX);
    AUTO_STRV struct strv names = folder_names(folder);
    /* The folder itself stays, because another run may be waiting for its lock. */
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(folder, *name);
        folder_remove(path);
        if (access(path, F_OK) == 0)
            return fail("cannot remove %s", path);
    }
    return 0;
}

char *sysroot_file(const struct sysroot *sysroot, const char *path) {
    AUTO_FREE char *normal = path_normal(path);
    return xformat("%s%s", sysroot->path, normal);
}

bool sysroot_has(const struct sysroot *sysroot, const char *path) {
    return json_get_flag(sysroot->seen, path);
}

static off_t size_on_disk(const struct update *update, const char *path) {
    AUTO_FREE char *file = sysroot_file(update->sysroot, path);
    struct stat status;
    return lstat(file, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static void discard(struct update *update, const char *path) {
    AUTO_FREE char *normal = path_normal(path);
    AUTO_FREE char *file = sysroot_file(update->sysroot, normal);
    off_t size = size_on_disk(update, normal);
    update->held -= min_size(update->held, size > 0 ? (size_t)size : 0);
    unlink(file);
    update->changed |= json_object_del(update->files, normal) == 0;
}

/* Removes the longest unused files, but none that this run needs. */
static bool make_room(struct update *update, uint64_t size) {
    JSON_MEMBERS(path, entry, update->measured ? NULL : update->files) {
        off_t on_disk = size_on_disk(update, path);
        update->held += on_disk > 0 ? (uint64_t)on_disk : 0;
    }
    update->measured = true;
    while (size <= update->cap && update->held + size > update->cap) {
        const char *oldest = NULL;
        JSON_MEMBERS(path, entry, update->files)
            if (!json_object_get(update->sysroot->seen, path) &&
                (!oldest ||
                 json_get_number(entry, "used") < json_get_number(json_object_get(update->files, oldest), "used")))
                oldest = path;
        if (!oldest)
            return false;
        discard(update, oldest);
    }
    return size <= update->cap;
}

static void begin_file(struct update *update, const char *path, const struct bundle_event *event) {
    AUTO_FREE char *file = sysroot_file(update->sysroot, path);
    AUTO_FREE char *folder = path_folder(file);
    discard(update, path);
    json_decref(update->entry);
    update->entry =
        json_pack("{sssIsI}", "stamp", event->stamp, "size", (json_int_t)event->size, "used", (json_int_t)time(NULL));
    int r = make_room(update, event->size) ? folder_make(folder, 0700) : -EFBIG;
    if (r == 0)
        r = draft_open(&update->draft, file, 0600);
    if (r < 0) {
        draft_drop(&update->draft);
        log_warning("%s is not kept (%s), so gdb reads it from the board", path,
                    r == -EFBIG ? "the cache is at JETSON_DEBUG_CACHE_MB" : strerror(-r));
    }
}

static void take_event(struct update *update, const struct bundle_event *event) {
    const char *path = update->paths.items[event->index];
    AUTO_FREE char *normal = path_normal(path);
    json_t *known = json_object_get(update->files, normal);
    if (event->kind == BUNDLE_SAME && json_get_text(known, "stamp")) {
        json_object_set_new(update->sysroot->seen, path, json_true());
        if (json_get_number(known, "used") < time(NULL) - HOUR)
            update->changed |= json_object_set_new(known, "used", json_integer(time(NULL))) == 0;
    }
    if (event->kind == BUNDLE_BEGIN)
        begin_file(update, path, event);
    int r = update->draft.fd < 0 ? 1 : write_all(update->draft.fd, event->data, event->length);
    if (r == 0 && event->whole && (r = draft_commit(&update->draft)) == 0) {
        update->held += (uint64_t)json_get_number(update->entry, "size");
        json_object_set_new(update->files, normal, TAKE(update->entry));
        json_object_set_new(update->sysroot->seen, path, json_true());
        update->changed = true;
    }
    if (r < 0)
        log_warning("%s is not kept (%s), so gdb reads it from the board", path, strerror(-r));
    if (r < 0 || event->whole)
        draft_drop(&update->draft);
}

static bool take_bundle(void *context, const char *data, size_t length) {
    struct update *update = context;
    struct bundle_event event;
    int r = 0;
    buffer_add(&update->in, data, length);
    update->received += length;
    while ((r = bundle_take(&update->reader, &update->in, &event)) > 0 && event.index < update->paths.count)
        take_event(update, &event);
    progress_draw(&update->progress, (double)update->reader.index / (double)update->paths.count, update->received);
    return r == 0 && update->received < update->cap + ((uint64_t)4 << 30);
}

/* Lists a file with the stamp of our copy. One that we lack goes into the index first, so that the cap counts it even
 * if we are killed just after storing it. */
static json_t *describe(struct update *update, const char *path) {
    AUTO_FREE char *normal = path_normal(path);
    const json_t *entry = json_object_get(update->files, normal);
    if (json_get_text(entry, "stamp") && size_on_disk(update, normal) == json_get_number(entry, "size"))
        return json_pack("{ssss}", "path", path, "stamp", json_get_text(entry, "stamp"));
    json_object_set_new(update->files, normal, json_object());
    update->changed = true;
    return json_pack("{ss}", "path", path);
}

static void save_index(struct update *update, const char *path, const json_t *index) {
    if (update->changed && json_write_file(path, index) < 0)
        unlink(path);
    update->changed = false;
}

static void fetch(struct update *update) {
    struct sysroot *sysroot = update->sysroot;
    AUTO_FREE char *index_path = path_under(sysroot->folder, "index.json");
    AUTO_CLOSE int lock = -1;
    while ((lock = folder_lock(sysroot->folder, LOCK_EX | LOCK_NB)) == -EWOULDBLOCK)
        loop_await(-1, now_ms() + 10);
    AUTO_JSON json_t *index = NULL;
    const char *pin = sysroot->client->board.pin;
    json_read_file(index_path, 64 << 20, &index);
    /* It is a cache: what is damaged, in another format or of another board is simply made again. */
    if (json_get_number(index, "version") != FORMAT_VERSION || !streq(json_get_text(index, "pin"), pin) ||
        !json_object_size(json_object_get(index, "files"))) {
        folder_remove(sysroot->path);
        folder_make(sysroot->path, 0700);
        json_decref(index);
        index = json_pack("{sisss{}}", "version", FORMAT_VERSION, "pin", pin, "files");
    }
    update->files = json_object_get(index, "files");

    AUTO_JSON json_t *request = json_pack("{s[]}", "files");
    STRV_FOREACH(path, update->paths)
        json_array_append_new(json_object_get(request, "files"), describe(update, *path));
    if (sysroot->pid)
        json_object_set_new(request, "pid", json_integer(sysroot->pid));
    save_index(update, index_path, index);
    json_decref(client_call(sysroot->client, &(struct call){.method = "POST",
                                                            .path = "/libraries",
                                                            .json = request,
                                                            .sink = take_bundle,
                                                            .context = update,
                                                            .progress = &update->progress}));
    STRV_FOREACH(path, update->paths)
        if (!sysroot_has(sysroot, *path))
            discard(update, *path);
    save_index(update, index_path, index);
}

void sysroot_update(struct sysroot *sysroot, const struct strv *paths) {
    uint64_t megabytes = USUAL_CAP_MB;
    parse_number(getenv("JETSON_DEBUG_CACHE_MB"), 1 << 30, &megabytes);
    struct update update = {
        .sysroot = sysroot, .draft = DRAFT_NONE, .cap = megabytes << 20, .progress = progress_begin("Libraries")};
    STRV_FOREACH(path, *paths)
        if (is_utf8(*path) && strlen(*path) < 2048 && update.paths.count < MAX_LISTED_FILES &&
            !json_object_get(sysroot->seen, *path)) {
            json_object_set_new(sysroot->seen, *path, json_false());
            strv_add(&update.paths, *path);
        }
    if (update.paths.count)
        fetch(&update);
    draft_drop(&update.draft);
    json_decref(update.entry);
    buffer_free(&update.in);
    strv_free(&update.paths);
}

void sysroot_refresh(struct sysroot *sysroot) {
    AUTO_STRV struct strv paths = {0};
    JSON_MEMBERS(path, kept, sysroot->seen)
        strv_add(&paths, path);
    json_object_clear(sysroot->seen);
    sysroot_update(sysroot, &paths);
}
