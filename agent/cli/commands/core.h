/* A core's program and libraries lie in a folder beside it, NAME.files, so that it still opens after a new build or an
 * upgrade of the board, and on another host. */
#pragma once

#include "cli/transfer/sysroot.h"

/* Fetches a core and makes that folder, by the board's note on the crash. `release` is the board's debugger's, or null.
 * 0, or -1 after saying why. */
int core_fetch(struct sysroot *sysroot, const char *board_path, const json_t *crash, const char *release,
               const char *core);
