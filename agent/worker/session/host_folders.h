/* Lets a program open what was sent by its paths on the host, as one does that has them compiled in. */
#pragma once

#include "base/strv.h"

/* For the process that is about to become the program. It gets mounts of its own, in which the tree's copy of each
 * folder stands at that folder's path. Where that cannot be done, it says so and leaves the process as it was. */
void host_folders_enter(const char *tree, const struct strv *folders, const char *scratch);
