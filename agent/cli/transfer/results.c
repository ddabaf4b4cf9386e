#include "results.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "download.h"

struct tally {
    size_t stored;
    int result;
};

static int prepare(UNUSED void *context, const struct download_file *file, UNUSED struct entry *entry) {
    AUTO_FREE char *folder = path_folder(file->copy);
    return folder_make(folder, 0755);
}

static void finish(void *context, const struct download_file *file, const struct entry *entry, int error,
                   const struct digest *digest) {
    struct tally *tally = context;
    tally->stored++;
    if (!digest)
        tally->result = fail("cannot fetch %s: %s", file->copy, error ? file_error(error) : entry->detail);
}

/* A link is made only if it leads down, so that nothing can be written through it to elsewhere. */
static int make_link(const char *target, const char *path) {
    AUTO_FREE char *present = path_of_symlink(path);
    if (streq(present, target))
        return 0;
    if (!path_is_plain(target)) {
        log_warning("%s is left out: it is a link to %s, which may lead out of the folder", path, target);
        return 0;
    }
    if (present)
        unlink(path);
    return symlink(target, path) < 0 ? fail("cannot fetch %s: %s", path, strerror(errno)) : 0;
}

/* A link of the host's own, below what was named, could lead anywhere. */
static bool is_behind_link(const char *local, const char *name) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xformat("%s/%.*s", local, (int)(slash - name), name);
        struct stat status;
        if (lstat(folder, &status) == 0 && S_ISLNK(status.st_mode))
            return true;
    }
    return false;
}

static bool is_current(const struct entry *entry, const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == entry->size &&
           status.st_mtim.tv_sec == entry->modified.tv_sec && status.st_mtim.tv_nsec == entry->modified.tv_nsec;
}

static int place(const struct entry *entry, const char *local, const char *path) {
    int r = entry->kind == ENTRY_FOLDER && !is_behind_link(local, entry->name)
                ? folder_make(path, entry->mode | S_IRWXU)
                : 0;
    return is_behind_link(local, entry->name) ? fail("cannot fetch %s: a folder on its way is a link here", path)
           : entry->kind == ENTRY_GONE        ? fail("cannot fetch %s: %s on the board", path, entry->detail)
           : entry->kind == ENTRY_LINK        ? (*entry->name ? make_link(entry->detail, path) : -1)
           : r < 0                            ? fail("cannot fetch %s: %s", path, strerror(-r))
                                              : 0;
}

int results_fetch(struct client *client, const char *board_path, const char *local) {
    AUTO_ENTRIES entry_list entries = {0};
    AUTO_STRV struct strv paths = {0};
    struct tally tally = {0};
    struct download download = {.client = client,
                                .label = local,
                                .limit = UINT64_MAX / 4,
                                .context = &tally,
                                .prepare = prepare,
                                .finish = finish};
    if (download_list(client, board_path, &entries) < 0)
        return -1;
    /* The links come last, so that none is on the way to a file. */
    VEC_FOREACH(entry, entries) {
        AUTO_FREE char *path = *entry->name ? path_under(local, entry->name) : xstrdup(local);
        int r = entry->kind == ENTRY_LINK ? 0 : place(entry, local, path);
        tally.result |= r;
        if (r < 0 || entry->kind != ENTRY_FILE || is_current(entry, path))
            continue;
        strv_take(&paths, *entry->name ? path_under(board_path, entry->name) : xstrdup(board_path));
        *VEC_ADD(download.files) = (struct download_file){.path = paths.items[paths.count - 1], .copy = TAKE(path)};
    }
    if (download_run(&download) < 0)
        return -1;
    VEC_FOREACH(entry, entries) {
        AUTO_FREE char *path = path_under(local, entry->name);
        tally.result |= entry->kind == ENTRY_LINK ? place(entry, local, path) : 0;
    }
    return tally.stored == paths.count ? tally.result
                                       : fail("%s did not send all of %s", client->board.name, board_path);
}

int results_fetch_all(struct client *client, const struct strv *paths, const char *board_folder) {
    int result = 0;
    STRV_FOREACH(path, *paths) {
        AUTO_FREE char *remote = path_under(board_folder, *path);
        AUTO_FREE char *normal = path_normal(remote);
        AUTO_FREE char *folder = path_normal(board_folder);
        const char *below = **path == '/' ? NULL : path_below(normal, folder);
        const char *local = below ? below : basename(normal);
        result |= results_fetch(client, remote, *local ? local : ".");
    }
    return result;
}
