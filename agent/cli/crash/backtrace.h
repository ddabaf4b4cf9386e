/* The frames that the board has found, with the host's symbols. */
#pragma once

#include "cli/transfer/debug_files.h"

/* Gives the "frames" of each of the stacks their names and lines. 0, or -1 after saying why. */
int backtrace_apply_symbols(const struct debug_files *files, const json_t *stacks);
void backtrace_print(const json_t *frames, size_t most);
