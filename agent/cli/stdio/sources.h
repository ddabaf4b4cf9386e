/* The host's files that the board's gdb may have when it asks: the project's source files, and the gdb scripts that
 * the user named. */
#pragma once

#include "cli/transfer/debug_files.h"
#include "cli/transfer/upload.h"

struct sources {
    const struct upload *upload;
    const struct options *options;
    const struct debug_files *debug_files;
    struct strv scripts; /* by normal path */
    char *withheld;      /* a source that was not sent, until the user has been told */
    bool told;
};

/* Allows a script, and gives its name for the board's gdb. */
char *sources_offer_script(struct sources *sources, const char *path);
/* The user's gdb init file, or null. */
char *sources_init_file(void);
/* Adds the frames that answer a STDIO_WANT_FILE. */
void sources_answer(struct sources *sources, const char *path, struct buffer *to_board);
void sources_free(struct sources *sources);
