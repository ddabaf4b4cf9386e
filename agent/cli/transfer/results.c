#include "results.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "landing.h"
#include "wire/tree.h"

/* A path as short as it can be for a user in the current folder. */
static char *as_shown(const struct options *options, const char *absolute) {
    const char *rest = path_below(absolute, options->here);
    return xstrdup(!rest ? absolute : *rest ? rest : ".");
}

static char *resolve(const char *folder, const char *path) {
    return path_normal(UNDER(folder, path));
}

/* Outside the tree, a path that leads down lands at the same place below the current folder; any other by its last
 * name. */
static char *place_of_stranger(const char *named) {
    AUTO_FREE char *normal = resolve("/folder", named);
    const char *rest = named[0] == '/' ? NULL : path_below(normal, "/folder");
    const char *name = rest ? rest : basename(normal);
    return xstrdup(*name ? name : ".");
}

/* The physical path at which the program would write it on the host; null if the program's folder is not the project's.
 */
static char *own_place(const struct options *options, const char *named) {
    if (!upload_sends_files(options) || (named[0] != '/' && after_prefix(options->cwd, "/")))
        return NULL;
    AUTO_FREE char *typed = resolve(options->here, options->cwd ? options->cwd : ".");
    AUTO_FREE char *folder = realpath(typed, NULL);
    return resolve(folder ? folder : typed, named);
}

static void result_free(struct result *result) {
    FREE_ALL(result->board_path, result->local);
    listing_free(&result->before);
}

void results_free(struct results *results) {
    VEC_FOREACH(result, results->wanted)
        result_free(result);
    free(results->wanted.items);
    json_decref(results->stamps);
    *results = (struct results){0};
}

/* Whether an absolute path is the project's or the board's shows only once the files are listed, so both are noted. */
void results_prepare(struct results *results, const struct options *options) {
    results_free(results);
    results->stamps = json_object();
    STRV_FOREACH(named, options->fetch) {
        AUTO_FREE char *own = own_place(options, *named);
        AUTO_FREE char *shown = own && (**named != '/' || is_of_project(options, own)) ? as_shown(options, own) : NULL;
        AUTO_FREE char *other = !own || **named == '/' ? place_of_stranger(*named) : NULL;
        if (shown)
            landing_note_stamps(results->stamps, shown);
        if (other)
            landing_note_stamps(results->stamps, other);
        VEC_ADD(results->wanted)->named = *named;
    }
}

int results_begin(struct results *results, struct client *client, const struct upload *upload, const char *folder) {
    VEC_FOREACH(result, results->wanted) {
        AUTO_FREE char *own = own_place(upload->options, result->named);
        AUTO_FREE char *translated = upload_translate(upload, result->named);
        bool is_absolute = result->named[0] == '/';
        result->in_own_place = own && (!is_absolute || !streq(translated, result->named));
        result->local = result->in_own_place ? as_shown(upload->options, own) : place_of_stranger(result->named);
        result->board_path = is_absolute ? TAKE(translated) : path_under(folder, result->named);
        if (download_list(client, result->board_path, results->as_root && !result->in_own_place, &result->before) < 0)
            return -1;
    }
    return 0;
}

/* The board's record has each entry's folders too. */
static int report_alike(struct client *client, struct tree *tree, entry_list *alike) {
    AUTO_JSON json_t *names = json_object();
    AUTO_ENTRIES entry_list sound = {0};
    VEC_FOREACH(entry, *alike)
        for (char *name = xstrdup(entry->name); name;) {
            bool is_new = !json_object_get(names, name);
            if (is_new)
                *VEC_ADD(sound) = streq(name, entry->name)
                                      ? entry_copy(entry)
                                      : entry_of(name, &(struct stat){.st_mode = S_IFDIR | 0755}, "");
            json_object_set_new_nocheck(names, name, json_true());
            replace(&name, is_new && strchr(name, '/') ? path_folder(name) : NULL);
        }
    entries_free(alike);
    entries_sort(&sound);
    /* Without the report, the results merely stay a program's. */
    return sound.count && sound.count <= MAX_ENTRIES_IN_TREE ? tree_report_fetched(tree, client, &sound) : 0;
}

static bool is_old_file(const struct result *result, const struct listing *now) {
    const struct entry *top = now->entries.items;
    return top->kind == ENTRY_FILE && streq(top->stamp, result->before.entries.items->stamp);
}

static bool is_absent(const struct listing *now) {
    return now->entries.items->kind == ENTRY_GONE && streq(now->entries.items->detail, strerror(ENOENT));
}

static int fetch_one(const struct results *results, const struct result *result, struct client *client,
                     entry_list *alike) {
    AUTO_LISTING struct listing now = {0};
    struct landing landing = {result->board_path, result->local,   results->as_root && !result->in_own_place, &now,
                              &result->before,    results->stamps, result->in_own_place ? alike : NULL};
    if (download_list(client, result->board_path, landing.as_root, &now) < 0)
        return -1;
    static const struct listing nothing = {0};
    bool is_old = is_old_file(result, &now);
    /* One file of the board, named by its whole path, is wanted whoever wrote it. */
    if (is_old && result->named[0] == '/' && !result->in_own_place) {
        log_warning("%s was not written by this run", result->named);
        landing.before = &nothing;
    } else if (is_old && (now.entries.items->detail[0] != LISTED_UNCHANGED || access(result->local, F_OK) < 0)) {
        log_error("cannot fetch %s: this run did not write it. 'jetson-debug files fetch %s' gets the earlier one",
                  result->local, QUOTED(result->in_own_place ? result->local : result->board_path));
        return RESULT_NOT_WRITTEN;
    }
    int r = landing_run(client, &landing);
    return r < 0 && is_absent(&now) ? RESULT_NOT_WRITTEN : r;
}

int results_fetch(struct results *results, struct client *client, struct tree *tree) {
    entry_list alike = {0};
    int r = 0;
    if (!results->wanted.count)
        return 0;
    tree_lock(tree, client, true);
    VEC_FOREACH(result, results->wanted)
        r |= result->before.entries.count ? fetch_one(results, result, client, &alike) : 0;
    r |= report_alike(client, tree, &alike);
    tree_unlock(tree);
    return r;
}

/* 1 if the board has nothing there. */
static int try_later(struct client *client, struct tree *tree, const char *board_path, const char *local,
                     bool in_own_place) {
    AUTO_LISTING struct listing now = {0};
    entry_list alike = {0};
    struct landing landing = {board_path, local, streq(tree->options->privilege, "root"), &now,
                              .alike = in_own_place ? &alike : NULL};
    if (download_list(client, board_path, landing.as_root, &now) < 0)
        return -1;
    if (is_absent(&now))
        return 1;
    int r = landing_run(client, &landing);
    r |= report_alike(client, tree, &alike);
    if (r == 0 && !tree->options->json)
        printf(landing.count ? "%s: fetched %zu file%s.\n"
                             : "%s: no program has written anything there that you do not have.\n",
               local, landing.count, landing.count == 1 ? "" : "s");
    return r;
}

int results_fetch_later(struct client *client, struct tree *tree, const char *named) {
    AUTO_FREE char *own = resolve(tree->options->here, named);
    AUTO_FREE char *shown = as_shown(tree->options, own);
    AUTO_FREE char *in_tree = tree->path ? xformat("%s/root%s", tree->path, own) : NULL;
    AUTO_FREE char *local = place_of_stranger(named);
    bool is_absolute = named[0] == '/';
    int r = in_tree && (!is_absolute || is_of_project(tree->options, own))
                ? try_later(client, tree, in_tree, shown, true)
                : 1;
    /* A program of the board's own starts in the home folder, which is not wanted as a whole. */
    return r == 1 && (is_absolute || (!streq(local, ".") && !strstr(named, "..")))
               ? try_later(client, tree, UNDER("~", named), local, false)
               : r;
}
