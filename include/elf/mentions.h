/* Whether a folder of the host was compiled into a program. */
#pragma once

#include <stdbool.h>

#include "base/strv.h"

/* Whether the constants of one of these programs or libraries seem to have a path in the folder, other than that of a
 * source file. It may err towards yes. */
bool files_mention(const struct strv *files, const char *folder);
