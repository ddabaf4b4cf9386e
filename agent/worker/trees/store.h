/* Where an account's files are kept on the board. */
#pragma once

#include "worker/worker.h"

enum { KEEP_SECONDS = 30 * 24 * 3600 };

/* Makes the folder "trees" or "uploads", and gives its path even on failure. 0 or a negative errno. */
int store_folder(const struct worker *worker, const char *kind, char **path);
/* The bytes of all files at or below a path. */
uint64_t store_size(const char *path);
/* Tells the client why a file was not stored. Returns the job's exit code. */
int store_refuse(const char *path, int error);
