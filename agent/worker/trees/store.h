/* Where an account's files are kept on the board. */
#pragma once

#include "runs.h"
#include "worker/worker.h"

/* Of a folder of single uploads. */
#define OWNER_ATTRIBUTE "user.jetson-debug.owner"
enum { KEEP_SECONDS = 30 * 24 * 3600 };

/* For a job that runs as root, before it makes anything there. Keep the result in an ACTING variable. */
bool store_act_as_account(const struct worker *worker);
/* Makes the folder "trees" or "uploads", and gives its path even on failure. 0 or a negative errno. */
int store_folder(const struct worker *worker, const char *kind, char **path);
/* The bytes of all files at or below a path. */
uint64_t store_size(const char *path);
/* The same for a tree, without our own lists. */
uint64_t store_content_size(const char *tree);
/* Holds the request's "tree", if it has one, for its "run". False after a refusal. */
bool store_enter(const struct worker *worker, struct run_hold *hold);
/* Tells the client why a file was not stored. Returns the job's exit code. */
int store_refuse(const char *path, int error);
