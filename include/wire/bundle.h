/* The answer to POST /libraries: for each file that was asked for, in order, one line and perhaps the content.
 *
 *   same            the asker's stamp is current
 *   gone            the file cannot be read
 *   file SIZE STAMP followed by SIZE bytes
 *
 * A bundle names no path, so it cannot steer where a file is written. */
#pragma once

#include <sys/stat.h>

#include "base/memory.h"

enum { STAMP_SIZE = 100 };

/* Changes whenever the file's content can have. A build id would not do: two builds can share one. */
char *bundle_stamp(const struct stat *status);
