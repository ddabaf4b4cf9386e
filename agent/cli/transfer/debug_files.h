/* The host's debug files, by build id: those that --symbols names, and those beside a stripped build. Functions that
 * return int give 0, or -1 after saying why. */
#pragma once

#include "base/json.h"
#include "cli/options.h"

struct debug_files {
    json_t *paths;       /* physical, by build id */
    const char *program; /* a named file that is a whole program, or null */
    struct strv sources; /* the folders that stand for /usr/src/debug */
    bool any_beside;
};

int debug_files_find(const struct options *options, struct debug_files *files);
/* Adds what lies beside these programs and libraries. */
void debug_files_add_beside(struct debug_files *files, const struct strv *code);
json_t *debug_files_ids(const struct debug_files *files);

/* Refuses the symbols of another build. `loaded` has the build ids that the process has. One that is only starting may
 * load more. */
int debug_files_check(const struct options *options, const struct debug_files *files, const struct strv *loaded,
                      bool is_starting);

/* The same for a process that is dead, where it only warns. */
void debug_files_check_crash(const struct options *options, const struct debug_files *files, const struct strv *loaded);
/* Makes a folder in which gdb and libdw find them, and gives its path. Null after saying why. */
char *debug_files_link(const struct debug_files *files);
/* The commands that make the host's gdb use them. They must come before it reads the program. */
int debug_files_settings(const struct debug_files *files, struct strv *commands);
/* The physical path of the host's file for one in /usr/src/debug, or null. */
char *debug_files_source(const struct debug_files *files, const char *path);

void debug_files_free(struct debug_files *files);
