/* A core's program and libraries lie in a folder beside it, NAME.files, so that it still opens after a new build or an
 * upgrade of the board, and on another host. */
#pragma once

#include "host_session.h"

/* Takes the board's note on the crash. 0, or -1 after saying why. */
int core_keep_files(struct host_session *session, const json_t *crash, const char *core);
