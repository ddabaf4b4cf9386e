#include "manifest.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/program.h"
#include "wire/bundle.h"
#include "wire/tree.h"

enum { MAX_LINKS = 40 };

void manifest_begin(struct manifest *manifest, const struct options *options) {
    *manifest =
        (struct manifest){.options = options, .here = options->here, .places = json_object(), .walked = json_object()};
}

void manifest_free(struct manifest *manifest) {
    entries_free(&manifest->entries);
    json_decref(manifest->places);
    json_decref(manifest->walked);
    strv_free(&manifest->chosen);
    strv_free(&manifest->strays);
    *manifest = (struct manifest){0};
}

bool is_of_project(const struct options *options, const char *path) {
    const char *project = options->project;
    return path_below(path, project) && (strchr(project + 1, '/') || !is_system_path(path));
}

struct entry *manifest_get(const struct manifest *manifest, const char *path) {
    const json_t *place = json_object_get(manifest->places, path + 1);
    return place ? &manifest->entries.items[json_integer_value(place)] : NULL;
}

void manifest_put(struct manifest *manifest, struct entry entry) {
    if (json_object_get(manifest->places, entry.name)) {
        entry_free(&entry);
        return;
    }
    json_object_set_new_nocheck(manifest->places, entry.name, json_integer((json_int_t)manifest->entries.count));
    *VEC_ADD(manifest->entries) = entry;
}

/* On the board, an absolute target would lead out of the tree. */
static char *target_in_tree(const char *path, const char *target) {
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *way_up = path_way_up(folder + 1);
    return target[0] == '/' ? path_under(way_up, target + strspn(target, "/")) : xstrdup(target);
}

static struct entry link_entry(const char *path, const char *target) {
    AUTO_FREE char *relative = target_in_tree(path, target);
    return entry_make(ENTRY_LINK, path + 1, relative);
}

void manifest_put_alias(struct manifest *manifest, const char *path, const char *target) {
    struct entry link = link_entry(path, target);
    replace(&link.stamp, xstrdup(STAMP_OF_ALIAS));
    manifest_put(manifest, link);
}

char *manifest_add_route(struct manifest *manifest, const char *path) {
    AUTO_FREE char *done = xstrdup("/");
    AUTO_FREE char *way = path_under(manifest->here, path);
    unsigned links = 0;
    for (char *rest = way; rest;) {
        const char *part = strsep(&rest, "/");
        AUTO_FREE char *next = path_normal(UNDER(done, part));
        AUTO_FREE char *target = path_of_symlink(next);
        struct stat status;
        if (lstat(next, &status) < 0)
            return NULL;
        if (target ? ++links > MAX_LINKS : !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
            errno = target ? ELOOP : EINVAL;
            return NULL;
        }
        if (target) {
            manifest_put(manifest, link_entry(next, target));
            replace(&way, rest ? xformat("%s/%s", target, rest) : xstrdup(target));
            replace(&done, xstrdup(target[0] == '/' ? "/" : done));
            rest = way;
            continue;
        }
        if (next[1])
            manifest_put(manifest, entry_of(next + 1, &status, ""));
        replace(&done, TAKE(next));
    }
    return TAKE(done);
}

static bool fits_below(const char *pattern, const char *path, const char *folder) {
    const char *relative = path_below(path, folder);
    return relative && fnmatch(pattern + (pattern[0] == '/'), relative, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

bool path_is_excluded(const struct options *options, const char *path) {
    STRV_FOREACH(given, options->exclude) {
        struct stat status;
        const char *start = after_prefix(*given, "./") ? *given + 1 : *given;
        bool folders_only = has_suffix(start, "/");
        AUTO_FREE char *pattern = xstrndup(start, strlen(start) - folders_only);
        bool fits = strchr(pattern, '/')
                        ? fits_below(pattern, path, options->here) || fits_below(pattern, path, options->project) ||
                              fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0
                        : fnmatch(pattern, basename(path), 0) == 0;
        if (fits && (!folders_only || (stat(path, &status) == 0 && S_ISDIR(status.st_mode))))
            return true;
    }
    return false;
}

static int add_children(struct manifest *manifest, const char *folder, const char *top);

/* A link that nobody named is followed only within the project, or within what was named. */
static int add_link(struct manifest *manifest, const char *path, const char *top) {
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *target = path_of_symlink(path);
    bool inside = real && (path_below(real, top) || path_below(real, manifest->options->project));
    if (!inside || path_is_excluded(manifest->options, real)) {
        manifest_put(manifest, entry_make(ENTRY_LINK, path + 1, target ? target : "?"));
        if (real && !inside && !is_system_path(real))
            strv_add(&manifest->strays, path);
        return 0;
    }
    free(manifest_add_route(manifest, path));
    return path_below(path, real) ? 0 : add_children(manifest, real, top);
}

/* Hidden files hold secrets and history. Python's compiled copies can outlive an edit of their source. */
static bool goes_only_when_named(const char *name) {
    return name[0] == '.' || streq(name, "__pycache__");
}

/* Sockets, FIFOs and devices are left out. */
static int add_children(struct manifest *manifest, const char *folder, const char *top) {
    AUTO_STRV struct strv names = {0};
    if (json_object_get(manifest->walked, folder))
        return 0;
    json_object_set_new_nocheck(manifest->walked, folder, json_true());
    int r = folder_list(folder, &names);
    if (r < 0 && r != -ENOTDIR)
        return fail("cannot send %s: %s. Leave it out with --exclude", folder, strerror(-r));
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(folder, *name);
        struct stat status;
        if (manifest->entries.count >= MAX_ENTRIES_IN_TREE)
            return fail("more than %d files would be sent. Leave some out with --exclude", MAX_ENTRIES_IN_TREE);
        if (goes_only_when_named(*name) || path_is_excluded(manifest->options, path) || lstat(path, &status) < 0 ||
            (manifest->passes_over && manifest->passes_over(path)))
            continue;
        if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
            manifest_put(manifest, entry_of(path + 1, &status, ""));
        if ((S_ISLNK(status.st_mode) && add_link(manifest, path, top) < 0) ||
            (S_ISDIR(status.st_mode) && add_children(manifest, path, top) < 0))
            return -1;
    }
    return 0;
}

int manifest_add_tree(struct manifest *manifest, const char *path) {
    AUTO_FREE char *real = manifest_add_route(manifest, path);
    if (!real)
        return fail("cannot send %s: %s", path, file_error(-errno));
    strv_add(&manifest->chosen, real);
    return add_children(manifest, real, real);
}

static bool is_still_so(const struct entry *other, const char *path, const struct stat *status) {
    AUTO_FREE char *stamp = S_ISREG(status->st_mode) ? bundle_stamp(status) : NULL;
    AUTO_FREE char *target = S_ISLNK(status->st_mode) ? path_of_symlink(path) : NULL;
    AUTO_FREE char *relative = target ? target_in_tree(path, target) : NULL;
    return other->kind == ENTRY_FOLDER ? S_ISDIR(status->st_mode)
           : other->kind == ENTRY_FILE ? streq(stamp, other->stamp)
                                       : streq(target, other->detail) || streq(relative, other->detail);
}

static bool is_excluded_with_folders(const struct options *options, const char *path) {
    AUTO_FREE char *part = xstrdup(path);
    for (; options->exclude.count && part[1] && !streq(part, options->project); replace(&part, path_folder(part)))
        if (path_is_excluded(options, part))
            return true;
    return false;
}

/* Outside the project and what was named, the answer must not tell a board which names exist here. */
const char *manifest_judge(const struct manifest *manifest, const struct entry *other) {
    AUTO_FREE char *path = xformat("/%s", other->name);
    const char *idle = other->mode & OTHER_HELD ? NULL : GONE_IF_IDLE;
    bool inside = path_below(path, manifest->options->project);
    struct stat status;
    STRV_FOREACH(chosen, manifest->chosen)
        inside = inside || path_below(path, *chosen);
    if (!path_is_plain(other->name) || (!inside && other->kind == ENTRY_FOLDER))
        return NULL;
    if (streq(other->stamp, STAMP_OF_ALIAS) || (!inside && other->kind == ENTRY_LINK))
        return idle;
    if ((other->kind == ENTRY_FOLDER ? stat : lstat)(path, &status) < 0)
        return inside ? "" : idle;
    bool excluded = other->kind != ENTRY_FOLDER && !(other->mode & OTHER_FETCHED) &&
                    is_excluded_with_folders(manifest->options, path);
    return is_still_so(other, path, &status) && !excluded ? NULL : idle;
}
