#include "sysroot.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "companions.h"
#include "index.h"
#include "wire/bundle.h"
#include "wire/schema.h"

#define USUAL_CAP "8G"
/* A file's companions are known once it has come, and theirs after that. */
enum { MAX_REQUESTS = 8 };

/* One request. */
struct fetch {
    struct sysroot *sysroot;
    struct index *index;
    struct strv paths, arrived;
    struct buffer in;
    struct bundle_reader reader;
    struct draft draft; /* not open for a file that is being passed over */
    gnutls_hash_hd_t hash;
    char stamp[STAMP_SIZE];
    uint64_t received;
    struct progress progress;
};

static char *board_folder(const char *name) {
    AUTO_FREE char *top = xdg_folder("XDG_CACHE_HOME", ".cache");
    return xformat("%s/boards/%s", top, name);
}

static bool read_cap(uint64_t *bytes) {
    static const char *const units[] = {"", "M", "MB", "MiB", "G", "GB", "GiB"};
    const char *text = getenv("JETSON_DEBUG_CACHE_MB");
    char *unit = NULL;
    text = text && *text ? text : USUAL_CAP;
    uint64_t number = strtoull(text, &unit, 10);
    for (size_t i = 0; i < COUNT(units) && unit > text && number < 1 << 30; i++)
        if (strcasecmp(unit + (*unit == ' '), units[i]) == 0) {
            *bytes = number << (units[i][0] == 'G' ? 30 : 20);
            return true;
        }
    return false;
}

int sysroot_open(struct sysroot *sysroot, struct client *client) {
    *sysroot = (struct sysroot){.client = client, .folder = board_folder(client->board.name), .seen = json_object()};
    sysroot->path = path_under(sysroot->folder, "sysroot");
    sysroot->scripts = path_under(sysroot->folder, "scripts");
    if (!read_cap(&sysroot->cap))
        return fail("JETSON_DEBUG_CACHE_MB takes megabytes, such as 8192, or a size such as 8G");
    int r = folder_make(sysroot->folder, 0700);
    if (r == 0)
        r = folder_make(sysroot->path, 0700);
    return r < 0 ? fail("cannot make %s: %s. Set XDG_CACHE_HOME to a folder of your own", sysroot->path, strerror(-r))
                 : 0;
}

void sysroot_close(struct sysroot *sysroot) {
    free(sysroot->folder);
    free(sysroot->path);
    free(sysroot->scripts);
    json_decref(sysroot->seen);
}

int sysroot_clear(const char *board_name) {
    AUTO_FREE char *folder = board_folder(board_name);
    AUTO_STRV struct strv names = folder_names(folder);
    /* The folder itself stays, because another run may be using it. */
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
    AUTO_FREE char *normal = path_normal(path);
    return json_get_flag(sysroot->seen, normal);
}

static void drop_draft(struct fetch *fetch) {
    if (fetch->hash)
        digest_end(TAKE(fetch->hash));
    draft_drop(&fetch->draft);
}

static int begin_file(struct fetch *fetch, const char *normal, const struct bundle_event *event) {
    AUTO_FREE char *file = sysroot_file(fetch->sysroot, normal);
    AUTO_FREE char *folder = path_folder(file);
    index_forget(fetch->index, normal);
    memcpy(fetch->stamp, event->stamp, sizeof fetch->stamp);
    fetch->hash = digest_begin();
    int r = index_make_room(fetch->index, event->size, fetch->sysroot->seen) ? folder_make(folder, 0700) : -EFBIG;
    return r < 0 ? r : draft_open(&fetch->draft, file, 0600);
}

static void take_event(struct fetch *fetch, const struct bundle_event *event) {
    const char *path = fetch->paths.items[event->index];
    AUTO_FREE char *normal = path_normal(path);
    bool current = event->kind == BUNDLE_SAME && index_stamp(fetch->index, normal);
    int r = event->kind == BUNDLE_BEGIN ? begin_file(fetch, normal, event) : 0;
    if (r == 0 && fetch->hash && event->length && (r = write_all(fetch->draft.fd, event->data, event->length)) == 0)
        gnutls_hash(fetch->hash, event->data, event->length);
    if (r == 0 && fetch->hash && event->whole && (r = draft_commit(&fetch->draft)) == 0) {
        index_add(fetch->index, normal, fetch->stamp, digest_end(TAKE(fetch->hash)));
        strv_add(&fetch->arrived, path);
        current = true;
    }
    if (current)
        json_object_set_new(fetch->sysroot->seen, normal, json_true());
    if (r < 0)
        log_warning("%s is not kept (%s), so gdb reads it from the board", path,
                    r == -EFBIG ? "the cache is at JETSON_DEBUG_CACHE_MB" : strerror(-r));
    if (r < 0 || event->whole)
        drop_draft(fetch);
}

static bool take_bundle(void *context, const char *data, size_t length) {
    struct fetch *fetch = context;
    struct bundle_event event;
    int r = 0;
    buffer_add(&fetch->in, data, length);
    fetch->received += length;
    while ((r = bundle_take(&fetch->reader, &fetch->in, &event)) > 0 && event.index < fetch->paths.count)
        take_event(fetch, &event);
    progress_draw(&fetch->progress, (double)fetch->reader.index / (double)fetch->paths.count, fetch->received);
    return r == 0 && fetch->received < fetch->index->cap + ((uint64_t)4 << 30);
}

/* The first `needed` of the paths are known to exist. */
static void request(struct fetch *fetch, size_t needed) {
    struct sysroot *sysroot = fetch->sysroot;
    AUTO_JSON json_t *body = json_pack("{s[]}", "files");
    for (size_t i = 0; i < fetch->paths.count; i++) {
        AUTO_FREE char *normal = path_normal(fetch->paths.items[i]);
        const char *stamp = index_stamp(fetch->index, normal);
        json_t *file = json_pack("{ss}", "path", fetch->paths.items[i]);
        if (stamp)
            json_set_text(file, "stamp", stamp);
        else if (i < needed)
            index_expect(fetch->index, normal);
        json_array_append_new(json_object_get(body, "files"), file);
        json_object_set_new(sysroot->seen, normal, json_false());
    }
    if (sysroot->pid)
        json_object_set_new(body, "pid", json_integer(sysroot->pid));
    index_save(fetch->index);
    json_decref(client_call(sysroot->client, &(struct call){.method = "POST",
                                                            .path = "/libraries",
                                                            .json = body,
                                                            .sink = take_bundle,
                                                            .context = fetch,
                                                            .progress = &fetch->progress}));
    drop_draft(fetch);
    STRV_FOREACH(path, fetch->paths) {
        AUTO_FREE char *normal = path_normal(*path);
        if (!sysroot_has(sysroot, normal))
            index_remove(fetch->index, normal);
    }
    index_save(fetch->index);
}

/* Adds the paths that this update has not asked for yet. */
static void want(struct fetch *fetch, const struct strv *paths, json_t *asked) {
    STRV_FOREACH(path, *paths) {
        AUTO_FREE char *normal = path_normal(*path);
        if (is_utf8(*path) && strlen(*path) < 2048 && fetch->paths.count < MAX_LISTED_FILES &&
            !json_object_get(asked, normal)) {
            json_object_set_new(asked, normal, json_true());
            strv_add(&fetch->paths, *path);
        }
    }
}

static void want_companions(struct fetch *fetch, const struct strv *of, json_t *asked) {
    /* The list may be the one that grows. */
    for (size_t i = 0; i < of->count; i++) {
        AUTO_STRV struct strv companions = {0};
        AUTO_FREE char *copy = sysroot_file(fetch->sysroot, of->items[i]);
        companions_list(of->items[i], copy, &companions);
        companions_add_printers(copy, fetch->sysroot->scripts);
        want(fetch, &companions, asked);
    }
}

void sysroot_update(struct sysroot *sysroot, const struct strv *paths) {
    CLEANUP(index_close)
    struct index index = {
        .folder = sysroot->folder, .sysroot = sysroot->path, .pin = sysroot->client->board.pin, .cap = sysroot->cap};
    AUTO_JSON json_t *asked = json_object();
    AUTO_STRV struct strv arrived = {0};
    if (paths->count)
        index_open(&index);
    for (int i = 0; i < MAX_REQUESTS; i++) {
        struct fetch fetch = {
            .sysroot = sysroot, .index = &index, .draft = DRAFT_NONE, .progress = progress_begin("Libraries")};
        want(&fetch, paths, asked);
        size_t needed = fetch.paths.count;
        /* Those of the copies that we have go in the same request, so that a warm start takes one. */
        want_companions(&fetch, &arrived, asked);
        want_companions(&fetch, &fetch.paths, asked);
        if (!fetch.paths.count)
            break;
        request(&fetch, needed);
        buffer_free(&fetch.in);
        strv_free(&arrived);
        arrived = fetch.arrived;
        strv_free(&fetch.paths);
    }
}
