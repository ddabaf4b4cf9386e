/* Release 1.1 gave each program of a host a tree, and a further one to each run at the same time. They are named by a
 * hash of the host's name and the program's path. Each joins its project's tree when that host next comes to it. */
#pragma once

#include "archive/entry.h"
#include "base/json.h"

struct newcomer {
    const char *host, *project;
    bool marked;              /* the project is more than the folder that the user happens to be in */
    const entry_list *listed; /* what its run needs */
};

/* Whether a tree of release 1.1 was made by the host of that name. */
bool migrate_is_of_host(const char *tree, const char *host);
/* `tree` need not exist yet, and the caller has no lock on it. */
void migrate_into(const char *tree, const struct newcomer *newcomer);
