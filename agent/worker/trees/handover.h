/* After a run as root, gives the account what root wrote in its tree, so that it can fetch, overwrite and delete that.
 */
#pragma once

#include <sys/types.h>

/* Does nothing unless the path is a tree of that account. It follows no link, and stays on the tree's file system.
 * The trees of release 1.1 beside it are handed over too, since they cannot be merged while they have root's files. */
void handover(const char *tree, uid_t uid, gid_t gid);
