/* The server's list of shared libraries, an XML document. */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"

/* Adds the name of each library, in order. */
void library_list_names(const char *document, struct strv *names);
/* Copies the document with these names, one for each library, in place of its own. */
void library_list_rename(const char *document, const struct strv *names, struct buffer *out);
