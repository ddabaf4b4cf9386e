/* The list of what a run is to find on the board. Each entry's name is its physical path on the host without the first
 * slash, so that every relative path and $ORIGIN leads where it does here. Functions that return int give 0, or -1
 * after saying why. */
#pragma once

#include "archive/entry.h"
#include "base/json.h"
#include "cli/options.h"

struct manifest {
    const struct options *options;
    const char *here;
    entry_list entries;
    json_t *places;     /* by name, its index */
    json_t *walked;     /* the folders whose content is in it */
    struct strv chosen; /* the physical paths that were named, as against the folders on the way to them */
    struct strv strays; /* links that lead to what is not sent */
    bool (*passes_over)(const char *path); /* what else a folder that is added goes without; may be null */
};

void manifest_begin(struct manifest *manifest, const struct options *options);
void manifest_free(struct manifest *manifest);

/* Adds a path with the folders and links on the way. Returns its physical path, or null with errno set. */
char *manifest_add_route(struct manifest *manifest, const char *path);
/* The same, with all that is below it and is neither hidden nor excluded. */
int manifest_add_tree(struct manifest *manifest, const char *path);
/* Takes an entry, unless its name is there already. */
void manifest_put(struct manifest *manifest, struct entry entry);
/* Adds a link, which the host does not have, to a physical path. */
void manifest_put_alias(struct manifest *manifest, const char *path, const char *target);
/* By physical path; null if it is not there. Good until the next addition. */
struct entry *manifest_get(const struct manifest *manifest, const char *path);

bool path_is_excluded(const struct options *options, const char *path);
/* Whether a physical path lies in the project. A project that is all of /usr or /opt has nothing. */
bool is_of_project(const struct options *options, const char *path);
/* For an entry that another run left on the board: null if it may stay, else the detail of its ENTRY_GONE. */
const char *manifest_judge(const struct manifest *manifest, const struct entry *other);
