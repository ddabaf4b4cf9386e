/* Lists what a host might fetch at or below a path. In a tree, that leaves out what the host itself has sent. */
#pragma once

#include "base/buffer.h"

/* Adds the entries that wire/tree.h describes, by names below the path. The path's own is empty. */
void listing_add(struct buffer *out, const char *path);
