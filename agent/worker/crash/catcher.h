/* Runs a program under the board's cuda-gdb, unseen until it or a descendant crashes. Then it prints the backtrace and
 * has gdb write the core, which neither core_pattern nor a limit can turn aside. It is a process, whose input, output
 * and exit code are the program's. */
#pragma once

#include <stdbool.h>

#define CATCHER_COMMAND "catch"
/* Beside the core: JSON with the "program" and the "libraries" that it goes with, and by path the "copies" to take in
 * place of those that a rebuild may replace. */
#define CATCHER_NOTE "crash.json"
enum { CATCHER_NOTE_LIMIT = 1 << 19 };

/* Keeps a file as it is now, by a hard link beside the core. Gives that link's path, or null. For a file that was
 * `replaced` since, it only looks for an earlier link. */
char *catcher_pin(const char *core, const char *path, bool replaced);

int catcher_main(const char *self, const char *gdb, const char *description, const char *program, const char *core);
