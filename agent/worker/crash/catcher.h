/* Runs a program under the board's cuda-gdb, unseen until it or a descendant crashes. Then it prints the backtrace and
 * has gdb write the core, which neither core_pattern nor a limit can turn aside. It is a process, whose input, output
 * and exit code are the program's. */
#pragma once

#define CATCHER_COMMAND "catch"

int catcher_main(const char *self, const char *gdb, const char *description, const char *program, const char *core);
