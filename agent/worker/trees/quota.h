/* The quota on what hosts have sent to an account. What programs wrote neither counts nor goes. A detached job's output
 * counts, and does not go. */
#pragma once

#include "store.h"

/* Counts this many bytes for a tree or a folder of uploads, and empties the longest unused others until all fit the
 * quota. If that cannot be enough it empties none, and is false. */
bool quota_reserve(const struct worker *worker, const char *holding, uint64_t size);
/* Deletes what was sent to a tree that nothing uses, and the tree too if programs wrote nothing there. */
void quota_evict(const char *tree);
