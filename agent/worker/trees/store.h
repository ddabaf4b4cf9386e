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
/* The paths of all that the account has: trees, reports and folders of single uploads. */
struct strv store_holdings(const struct worker *worker);
bool store_is_upload(const char *holding);
/* As label_read(). For a folder of uploads it is made from what is there. */
json_t *store_label(const char *holding);
/* The lock on one that nothing uses, which keeps it so; else negative. */
int store_lock_idle(const char *holding);
/* The bytes of all files at or below a path. */
uint64_t store_size(const char *path);
/* The same for a holding, without our own lists. */
uint64_t store_content_size(const char *holding);
/* Holds the request's "tree", if it has one, for its "run". False after a refusal. */
bool store_enter(const struct worker *worker, struct run_hold *hold);
/* Tells the client why a file was not stored. Returns the job's exit code. */
int store_refuse(const char *path, int error);
