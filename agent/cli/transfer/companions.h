/* What gdb looks for beside a library or program, without asking the server. */
#pragma once

#include "base/strv.h"

/* Adds the board's paths of the loader, debug files and scripts that belong to `path`, of which `copy` is a copy. Most
 * do not exist. */
void companions_list(const char *path, const char *copy, struct strv *paths);
/* For the C++ library, has gdb load the host's own printers. The board's would be the board's code, run on the host. */
void companions_add_printers(const char *copy, const char *scripts);
