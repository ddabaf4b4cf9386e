/* The quota on what hosts have sent to an account. What programs wrote neither counts nor goes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Counts this many bytes for a tree, and empties the longest unused others until all fit the quota. If that cannot be
 * enough it empties none, and is false. */
bool quota_reserve(const char *tree, uint64_t size, uint64_t quota);
/* Deletes what was sent to a tree that nothing uses, and the tree too if programs wrote nothing there. */
void quota_evict(const char *tree);
