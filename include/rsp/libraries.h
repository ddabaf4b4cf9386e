/* The server's list of shared libraries, an XML document. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/strv.h"

struct listed_library {
    char *name;
    uint64_t address; /* of its dynamic section, which lies in the mapped file */
};

/* Moves on in the document, and replaces the name. False at the end, after which the document's pointer is null. */
bool library_list_next(const char **document, struct listed_library *library);
/* Adds the name of each library, in order. */
void library_list_names(const char *document, struct strv *names);
/* Copies the document with these names, one for each library, in place of its own. */
void library_list_rename(const char *document, const struct strv *names, struct buffer *out);
