#include "sysroot.h"

#include <errno.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "companions.h"
#include "download.h"
#include "index.h"
#include "wire/schema.h"

#define USUAL_CAP "8G"
/* A file's companions are known once it has come, and theirs after that. */
enum { MAX_REQUESTS = 8, MAX_CONTAINERS = 8 };

/* One request. */
struct fetch {
    struct sysroot *sysroot;
    struct index *index;
    struct strv paths, arrived;
};

static char *board_folder(const char *name, const char *container) {
    AUTO_FREE char *top = xdg_folder("XDG_CACHE_HOME", ".cache");
    return container ? xformat("%s/boards/%s/containers/%s", top, name, container) : xformat("%s/boards/%s", top, name);
}

/* An engine invents a name for each container that is given none, so these would pile up. */
static void drop_stalest_container(const char *current) {
    AUTO_FREE char *parent = path_folder(current);
    AUTO_STRV struct strv names = folder_names(parent);
    AUTO_FREE char *stalest = NULL;
    time_t used = 0;
    utimes(current, NULL);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(parent, *name);
        struct stat status;
        if (streq(path, current) || stat(path, &status) < 0 || (stalest && status.st_mtime >= used))
            continue;
        replace(&stalest, TAKE(path));
        used = status.st_mtime;
    }
    if (names.count > MAX_CONTAINERS && stalest)
        folder_remove(stalest);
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

int sysroot_open(struct sysroot *sysroot, struct client *client, const char *container) {
    *sysroot = (struct sysroot){
        .client = client, .folder = board_folder(client->board.name, container), .seen = json_object()};
    sysroot->path = path_under(sysroot->folder, "sysroot");
    sysroot->scripts = path_under(sysroot->folder, "scripts");
    if (!read_cap(&sysroot->cap))
        return fail("JETSON_DEBUG_CACHE_MB takes megabytes, such as 8192, or a size such as 8G");
    int r = folder_make(BRIEF(board_folder(client->board.name, NULL)), 0700);
    if (r == 0)
        r = folder_make(sysroot->path, 0700);
    if (r == 0 && container)
        drop_stalest_container(sysroot->folder);
    return r < 0 ? fail("cannot make %s: %s. Set XDG_CACHE_HOME to a folder of your own", sysroot->path, strerror(-r))
                 : 0;
}

void sysroot_close(struct sysroot *sysroot) {
    FREE_ALL(sysroot->folder, sysroot->path, sysroot->scripts);
    json_decref(sysroot->seen);
}

int sysroot_clear(const char *board_name, const char *container) {
    AUTO_FREE char *folder = board_folder(board_name, container);
    /* The folder itself stays, because another run may be using it. */
    FOREACH_IN(path, folder_paths(folder)) {
        folder_remove(path);
        if (access(path, F_OK) == 0)
            return fail("cannot remove %s", path);
    }
    return 0;
}

char *sysroot_file(const struct sysroot *sysroot, const char *path) {
    return xformat("%s%s", sysroot->path, BRIEF(path_normal(path)));
}

bool sysroot_has(const struct sysroot *sysroot, const char *path) {
    return json_get_flag(sysroot->seen, BRIEF(path_normal(path)));
}

static int prepare(void *context, const struct download_file *file, struct entry *entry) {
    struct fetch *fetch = context;
    AUTO_FREE char *folder = path_folder(file->copy);
    entry->mode = 0600;
    entry->modified = (struct timespec){.tv_nsec = UTIME_NOW};
    index_forget(fetch->index, BRIEF(path_normal(file->path)));
    return index_make_room(fetch->index, entry->size, fetch->sysroot->seen) ? folder_make(folder, 0700) : -EFBIG;
}

static void finish(void *context, const struct download_file *file, const struct entry *entry, int error,
                   const struct digest *digest) {
    struct fetch *fetch = context;
    AUTO_FREE char *normal = path_normal(file->path);
    if (digest) {
        index_add(fetch->index, normal, entry->stamp, *digest);
        strv_add(&fetch->arrived, file->path);
    }
    if (digest || (entry->kind == ENTRY_SAME && file->stamp))
        json_object_set_new(fetch->sysroot->seen, normal, json_true());
    if (error)
        log_warning("%s is not kept (%s), so gdb reads it from the board", file->path,
                    error == -EFBIG ? "the cache is at JETSON_DEBUG_CACHE_MB" : file_error(error));
}

/* The first `needed` of the paths are known to exist. */
static void request(struct fetch *fetch, size_t needed) {
    struct sysroot *sysroot = fetch->sysroot;
    AUTO_STRV struct strv stamps = {0};
    struct download download = {.client = sysroot->client,
                                .pid = sysroot->pid,
                                .as_root = sysroot->as_root,
                                .label = "Libraries",
                                .limit = sysroot->cap + ((uint64_t)4 << 30),
                                .context = fetch,
                                .prepare = prepare,
                                .finish = finish};
    for (size_t i = 0; i < fetch->paths.count; i++) {
        AUTO_FREE char *normal = path_normal(fetch->paths.items[i]);
        const char *stamp = index_stamp(fetch->index, normal);
        strv_add(&stamps, stamp ? stamp : "");
        *VEC_ADD(download.files) = (struct download_file){.path = fetch->paths.items[i],
                                                          .stamp = stamp ? stamps.items[i] : NULL,
                                                          .copy = sysroot_file(sysroot, normal),
                                                          .basis = upload_original(sysroot->upload, normal)};
        if (!stamp && i < needed)
            index_expect(fetch->index, normal);
        json_object_set_new(sysroot->seen, normal, json_false());
    }
    index_save(fetch->index);
    download_run(&download);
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
        struct fetch fetch = {.sysroot = sysroot, .index = &index};
        want(&fetch, paths, asked);
        size_t needed = fetch.paths.count;
        /* Those of the copies that we have go in the same request, so that a warm start takes one. */
        want_companions(&fetch, &arrived, asked);
        want_companions(&fetch, &fetch.paths, asked);
        if (!fetch.paths.count)
            break;
        request(&fetch, needed);
        strv_free(&arrived);
        arrived = fetch.arrived;
        strv_free(&fetch.paths);
    }
}
