/* A tool's report or a core, which lies in a folder of its own on the board until the host has it. */
#pragma once

#include "cli/client/client.h"

/* Stores it under the name that we chose. 0, or -1 after saying why. */
int report_fetch(struct client *client, const char *board_path, const char *name, bool is_core);
/* Deletes that folder. */
void report_release(struct client *client, const char *board_path);
