/* A core's program and libraries lie in a folder beside it, NAME.files, so that it still opens after a new build or an
 * upgrade of the board, and on another host. */
#pragma once

#include "cli/transfer/sysroot.h"

/* Of its core.json. Version 2 has "notes", which are to be shown, and may have a folder of links, names/. */
enum { CORE_FORMAT = 2 };

/* Fetches a core and makes that folder, by the board's note on the crash. `release` is the board's debugger's, or null.
 * 0, or -1 after saying why. */
int core_fetch(struct sysroot *sysroot, const char *board_path, const json_t *crash, const char *release,
               const char *core);
/* The same for a crash that the board has kept. */
int core_fetch_crash(const struct options *options, const char *id, const char *core);
/* Its story, or null after saying why. */
json_t *crash_ask(struct client *client, const char *id);
