/* Brings back what programs wrote: with --fetch what one run did, and with `files fetch` what any did. Functions that
 * return int give 0, or -1 after saying why. */
#pragma once

#include "download.h"
#include "upload.h"

struct result {
    const char *named;
    char *board_path, *local;
    bool in_own_place; /* it lies in the project's tree, and lands where it would on the host */
    struct listing before;
};

struct results {
    VEC(struct result) wanted;
    json_t *stamps;
    bool as_root;
};

/* Before anything is sent: notes how the host's files stand. It may be called again. */
void results_prepare(struct results *results, const struct options *options);
/* Before the program runs: notes what the board has already. `folder` is the program's there. */
int results_begin(struct results *results, struct client *client, const struct upload *upload, const char *folder);
/* Gives this, after saying so, if all that failed are paths which the run did not write. A second try would not help.
 */
enum { RESULT_NOT_WRITTEN = 1 };
int results_fetch(struct results *results, struct client *client, struct tree *tree);
void results_free(struct results *results);

/* Fetches a path of the project, or else of the board. Gives 1, and says nothing, when the board has no such thing. */
int results_fetch_later(struct client *client, struct tree *tree, const char *named);
