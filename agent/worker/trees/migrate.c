#include "migrate.h"

#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "label.h"
#include "mirror.h"
#include "runs.h"

enum { HASH_LENGTH = 16 };

struct origin_of_tree {
    char *program; /* absolute */
    char *folder;  /* in which it was typed; null if that does not show */
};

static void origin_free(struct origin_of_tree *origin) {
    FREE_ALL(origin->program, origin->folder);
}

static bool try_folder(const char *tree, const char *host, const char *typed, const char *name,
                       struct origin_of_tree *origin) {
    AUTO_FREE char *folder = xformat("/%s", name);
    AUTO_FREE char *program = path_normal(UNDER(folder, typed));
    AUTO_FREE char *identity = xformat("%s:%s", host, program);
    if (strncmp(digest_of(identity, strlen(identity)).hex, basename(tree), HASH_LENGTH) != 0)
        return false;
    *origin = (struct origin_of_tree){TAKE(program), typed[0] == '/' ? NULL : TAKE(folder)};
    return true;
}

/* The label has the program as it was typed, so each folder that the host is known to have is tried as the current one.
 */
static bool find_origin(const char *tree, const char *host, const entry_list *listed, struct origin_of_tree *origin) {
    AUTO_JSON json_t *label = label_read(tree);
    const char *typed = label_is_old(label) && host ? json_get_text(label, "program") : NULL;
    if (!typed || try_folder(tree, host, typed, "", origin))
        return typed;
    AUTO_RECORD struct record record = record_read(tree);
    const entry_list *lists[] = {&record.entries, listed};
    for (size_t i = 0; i < COUNT(lists); i++)
        VEC_FOREACH(entry, *lists[i])
            if (entry->kind == ENTRY_FOLDER && try_folder(tree, host, typed, entry->name, origin))
                return true;
    return false;
}

bool migrate_is_of_host(const char *tree, const char *host) {
    CLEANUP(origin_free) struct origin_of_tree origin = {0};
    return find_origin(tree, host, &(entry_list){0}, &origin);
}

static bool belongs(const char *old, const struct newcomer *newcomer) {
    CLEANUP(origin_free) struct origin_of_tree origin = {0};
    AUTO_FREE char *project = record_path(old, newcomer->project + 1);
    if (access(project, F_OK) < 0 || !find_origin(old, newcomer->host, newcomer->listed, &origin))
        return false;
    AUTO_FREE char *beside = path_folder(origin.program);
    return newcomer->marked || streq(origin.folder ? origin.folder : beside, newcomer->project) ||
           entries_find(newcomer->listed, origin.program + 1);
}

/* What is there already stays, and the other version is kept. */
static void merge(const char *tree, const char *from, const char *to) {
    struct stat ours;
    struct stat theirs;
    if (lstat(from, &theirs) < 0 || (lstat(to, &ours) < 0 && rename(from, to) == 0))
        return;
    if (!S_ISDIR(theirs.st_mode) || lstat(to, &ours) < 0 || !S_ISDIR(ours.st_mode)) {
        mirror_keep(tree, from);
        return;
    }
    FOREACH_IN(name, folder_names(from))
        merge(tree, UNDER(from, name), UNDER(to, name));
    rmdir(from);
}

/* What cannot be moved, because root wrote it, stays in the old tree. */
static void absorb(const char *tree, const char *old) {
    AUTO_CLOSE int lock = folder_lock(tree, LOCK_EX | LOCK_NB);
    if (lock < 0 || mirror_empty(old) < 0)
        return;
    bool emptied = true;
    FOREACH_IN(name, folder_names(old)) {
        AUTO_FREE char *from = path_under(old, name);
        if (streq(name, LABEL_NAME) || streq(name, RECORD_NAME) || streq(name, "lease"))
            continue;
        merge(tree, from, UNDER(tree, name));
        emptied &= lstat(from, &(struct stat){0}) < 0;
    }
    if (emptied)
        folder_remove(old);
}

struct old_tree {
    char *path;
    json_int_t used;
};

static int newest_first(const void *left, const void *right) {
    const struct old_tree *a = left;
    const struct old_tree *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

void migrate_into(const char *tree, const struct newcomer *newcomer) {
    AUTO_FREE char *top = path_folder(tree);
    AUTO_STRV struct strv names = folder_names(top);
    AUTO_VEC VEC(struct old_tree) found = {0};
    STRV_FOREACH(name, names) {
        /* An agent of release 1.1 stored this very tree with a number, before the host saw that it was too old. */
        bool is_numbered = after_prefix(after_prefix(*name, basename(tree)), "-");
        if (!is_numbered && (strcspn(*name, "-") != HASH_LENGTH || !after_prefix(newcomer->project, "/")))
            continue;
        replace(name, path_under(top, *name));
        AUTO_JSON json_t *label = is_numbered || belongs(*name, newcomer) ? label_read(*name) : NULL;
        if (label)
            *VEC_ADD(found) = (struct old_tree){*name, json_get_number(label, "used")};
    }
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, newest_first);
    VEC_FOREACH(old, found) {
        AUTO_CLOSE int lock = runs_lock_idle(old->path);
        /* The first becomes the tree, so that what it was sent need not be sent again. */
        if (lock >= 0 && rename(old->path, tree) < 0)
            absorb(tree, old->path);
    }
}
