/* An ELF file as a source of symbols. It may be a whole program, or have nothing but debug information. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct debug_file {
    char *build_id;
    char *link;   /* the name of its separate debug file */
    char *shared; /* the path of the file into which dwz has moved some of its debug information */
    bool has_debug_info, has_code, is_program;
};

/* False for a file that cannot be read as ELF. */
bool debug_file_read(const char *path, struct debug_file *file);
void debug_file_free(struct debug_file *file);
#define AUTO_DEBUG_FILE CLEANUP(debug_file_free)

/* The separate debug file that lies beside a stripped program or library, or null. */
char *debug_file_beside(const char *path);
