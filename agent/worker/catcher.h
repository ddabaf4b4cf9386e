/* Runs a program under the board's cuda-gdb, unseen until it crashes. Then it prints the backtrace and has gdb write
 * the core, which neither core_pattern nor a limit can turn aside. It is a process, whose input, output and exit code
 * are the program's. */
#pragma once

#define CATCHER_COMMAND "catch"
/* In TMPDIR, after a crash: JSON with the "program" and the "libraries" that the core goes with. */
#define CATCHER_NOTE "crash.json"

int catcher_main(const char *self, const char *gdb, const char *description, const char *program, const char *core);
