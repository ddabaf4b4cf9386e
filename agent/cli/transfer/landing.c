#include "landing.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/bundle.h"
#include "wire/tree.h"

struct lander {
    struct landing *landing;
    size_t finished;
    bool in_place; /* the file that has just come is at its own name */
    struct digest digest;
    int result;
};

static char *stamp_of(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 ? bundle_stamp(&status) : NULL;
}

/* Past the limit, a file counts as changed, and so is never overwritten. */
void landing_note_stamps(json_t *stamps, const char *local) {
    AUTO_FREE char *stamp = stamp_of(local);
    AUTO_STRV struct strv names = folder_names(local);
    if (stamp)
        json_object_set_new_nocheck(stamps, local, json_string(stamp));
    for (size_t i = 0; i < names.count && json_object_size(stamps) < (size_t)2 * MAX_ENTRIES_IN_TREE; i++) {
        AUTO_FREE char *path = path_under(local, names.items[i]);
        struct stat status;
        if (lstat(path, &status) < 0 || streq(names.items[i], ".git"))
            continue;
        AUTO_FREE char *own = S_ISDIR(status.st_mode) ? NULL : bundle_stamp(&status);
        if (own)
            json_object_set_new_nocheck(stamps, path, json_string(own));
        else
            landing_note_stamps(stamps, path);
    }
}

static bool has_mark(const struct entry *listed, enum listed_mark mark) {
    return listed->kind == ENTRY_FILE && memchr(listed->detail, mark, strcspn(listed->detail, ":"));
}

/* Whether the host's file is as it was when the run began, or when host and board last had it alike. */
static bool may_replace(const struct landing *landing, const struct entry *listed, const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    AUTO_FREE char *stamp = bundle_stamp(&status);
    const char *base =
        listed->kind == ENTRY_FILE && landing->alike ? after_prefix(strchr(listed->detail, ':'), ":") : NULL;
    if (listed->kind == ENTRY_FILE ? !S_ISREG(status.st_mode) : !S_ISLNK(status.st_mode))
        return false;
    if (streq(stamp, base) && (!landing->before || has_mark(listed, LISTED_FETCHED)))
        return true;
    /* A hidden file was not sent, so the program has not seen what it would replace. */
    return streq(stamp, json_get_text(landing->stamps, path)) && (!path_is_hidden(listed->name) || (base && *base));
}

static bool has_content(const char *path, const struct entry *entry, const char *sha256) {
    struct stat status;
    struct digest digest;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == entry->size &&
           digest_file(path, &digest) == 0 && streq(digest.hex, sha256);
}

static int prepare(UNUSED void *context, const struct download_file *file, UNUSED struct entry *entry) {
    return folder_make(FOLDER_OF(file->copy), 0755);
}

/* This is decided last, since the user may save the file while a large one is on its way. */
static char *place(void *context, const struct download_file *file, const struct entry *entry, const char *sha256) {
    struct lander *lander = context;
    snprintf(lander->digest.hex, sizeof lander->digest.hex, "%s", sha256);
    if ((lander->in_place = may_replace(lander->landing, file->context, file->copy)))
        return xstrdup(file->copy);
    if ((lander->in_place = has_content(file->copy, entry, sha256)))
        return NULL;
    AUTO_FREE char *beside = xformat("%s" BOARDS_VERSION, file->copy);
    char *path = has_content(beside, entry, sha256) ? TAKE(beside) : path_unused(beside);
    log_warning("%s has changed both here and on the board. Yours stays, and the board's is %s", file->copy, path);
    return path;
}

/* Takes the entry. */
static void note_alike(const struct landing *landing, const struct entry *listed, struct entry entry) {
    const char *top = landing->now->name_in_tree;
    replace(&entry.name, *listed->name ? path_under(top, listed->name) : xstrdup(top));
    if (landing->alike && *top)
        *VEC_ADD(*landing->alike) = entry;
    else
        entry_free(&entry);
}

static void finish(void *context, const struct download_file *file, const struct entry *entry, int error,
                   const struct digest *digest) {
    struct lander *lander = context;
    struct stat status;
    lander->finished++;
    if (!digest && error != -ECANCELED) {
        lander->result = fail("cannot fetch %s: %s", file->copy, error ? file_error(error) : entry->detail);
    } else if (lander->in_place && lstat(file->copy, &status) == 0) {
        AUTO_FREE char *detail = xformat("%s %s", lander->digest.hex, entry->stamp);
        note_alike(lander->landing, file->context, entry_of("", &status, detail));
    }
    lander->in_place = false;
}

/* A link is made only if it leads down, so that nothing can be written through it to elsewhere. */
static int make_link(const struct landing *landing, const struct entry *link, const char *path) {
    AUTO_FREE char *present = path_of_symlink(path);
    if (!streq(present, link->detail)) {
        if (!path_is_plain(link->detail) || !may_replace(landing, link, path)) {
            log_warning("%s is left out: it is a link to %s, %s", path, link->detail,
                        path_is_plain(link->detail) ? "and something else has that name here"
                                                    : "which may lead out of the folder");
            return 0;
        }
        if (folder_make(FOLDER_OF(path), 0755) < 0 || (present && unlink(path) < 0) || symlink(link->detail, path) < 0)
            return fail("cannot fetch %s: %s", path, strerror(errno));
    }
    note_alike(landing, link, entry_copy(link));
    return 0;
}

/* A link of the host's own, below what was named, could lead anywhere. */
static bool is_behind_link(const char *local, const char *name) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct stat status;
        if (lstat(PATH("%s/%.*s", local, (int)(slash - name), name), &status) == 0 && S_ISLNK(status.st_mode))
            return true;
    }
    return false;
}

/* A file that is still open for writing after the run's end is another run's. */
static bool is_due(const struct landing *landing, const struct entry *listed, const char *path) {
    const struct entry *earlier = landing->before ? entries_find(&landing->before->entries, listed->name) : NULL;
    if (earlier && earlier->kind == listed->kind && streq(earlier->stamp, listed->stamp) &&
        (listed->kind == ENTRY_FILE || streq(earlier->detail, listed->detail)))
        return false;
    if (has_mark(listed, LISTED_UNCHANGED) && landing->alike)
        return !landing->before && lstat(path, &(struct stat){0}) < 0;
    return !landing->before || !*listed->name || !has_mark(listed, LISTED_OPEN);
}

/* All but a file's content. */
static int arrange(const struct landing *landing, const struct entry *listed, const char *path) {
    if (is_behind_link(landing->local, listed->name))
        return fail("cannot fetch %s: a folder on its way is a link here", path);
    if (listed->kind == ENTRY_GONE)
        return fail("cannot fetch %s. On the board: %s", path, listed->detail);
    if (listed->kind == ENTRY_LINK)
        return *listed->name ? make_link(landing, listed, path) : -1;
    int r = listed->kind == ENTRY_FOLDER ? folder_make(path, listed->mode | S_IRWXU) : 0;
    if (r == 0 && listed->kind == ENTRY_FOLDER)
        note_alike(landing, listed, entry_copy(listed));
    return r < 0 ? fail("cannot fetch %s: %s", path, strerror(-r)) : 0;
}

static char *below(const char *top, const struct entry *listed) {
    return *listed->name ? path_under(top, listed->name) : xstrdup(top);
}

int landing_run(struct client *client, struct landing *landing) {
    AUTO_STRV struct strv sources = {0};
    struct lander lander = {.landing = landing};
    struct download download = {.client = client,
                                .as_root = landing->as_root,
                                .label = landing->local,
                                .limit = UINT64_MAX / 4,
                                .context = &lander,
                                .prepare = prepare,
                                .place = place,
                                .finish = finish};
    VEC_FOREACH(listed, landing->now->entries) {
        AUTO_FREE char *path = below(landing->local, listed);
        bool is_missing = listed->kind == ENTRY_GONE && !*listed->name;
        if (listed->kind == ENTRY_LINK || !(is_missing || is_due(landing, listed, path)))
            continue;
        int r = arrange(landing, listed, path);
        lander.result |= r;
        if (r < 0 || listed->kind != ENTRY_FILE)
            continue;
        strv_take(&sources, below(landing->board_path, listed));
        *VEC_ADD(download.files) =
            (struct download_file){.path = sources.items[sources.count - 1], .copy = TAKE(path), .context = listed};
    }
    landing->count = sources.count;
    if (download_run(&download) < 0)
        return -1;
    /* The links come last, so that none is on the way to a file. */
    VEC_FOREACH(listed, landing->now->entries) {
        AUTO_FREE char *path = listed->kind == ENTRY_LINK ? below(landing->local, listed) : NULL;
        lander.result |= path && is_due(landing, listed, path) ? arrange(landing, listed, path) : 0;
    }
    return lander.finished == sources.count
               ? lander.result
               : fail("%s did not send all of %s", client->board.name, landing->board_path);
}
