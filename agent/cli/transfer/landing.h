/* Puts files of the board into the host's folders. Nothing that changed here meanwhile is overwritten: the board's
 * version then lands beside it. */
#pragma once

#include "download.h"

#define BOARDS_VERSION ".from-board"

struct landing {
    const char *board_path, *local;
    bool as_root;
    const struct listing *now;
    /* For a run: what the board had at its start, which stays there, and by path the stamps of the host's files then.
     */
    const struct listing *before;
    const json_t *stamps;
    /* If `local` is the files' own place, this gets an entry for each that host and board now have alike. */
    entry_list *alike;
    size_t count; /* afterwards, of the files that were due */
};

/* 0, or -1 after saying why. */
int landing_run(struct client *client, struct landing *landing);
/* Adds the stamps of all that is at or below a path. */
void landing_note_stamps(json_t *stamps, const char *local);
