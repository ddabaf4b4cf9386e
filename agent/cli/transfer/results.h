/* Brings a run's results into the current folder. */
#pragma once

#include "cli/client/client.h"

/* Copies a file or folder of the board to a path of the host. 0, or -1 after saying why. */
int results_fetch(struct client *client, const char *board_path, const char *local);
/* Does so for each --fetch, which is taken from the program's folder on the board. */
int results_fetch_all(struct client *client, const struct strv *paths, const char *board_folder);
