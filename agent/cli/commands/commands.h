/* The commands. Each returns its exit code, or -1 after it has said what went wrong. */
#pragma once

#include "cli/console.h"

#define EXEC_OPTIONS \
    "board container remote send exclude sources setup directory env cwd stdin display no-display privilege toolkit " \
    "force fetch "
#define LAUNCH_OPTIONS EXEC_OPTIONS "no-relay symbols child unit "
#define ATTACH_OPTIONS "board container privilege toolkit force cpu-only no-relay symbols sources directory "
#define DEBUGGER_OPTIONS \
    "on-board on-host ex x batch gdb gdb-arg software-preemption no-software-preemption break-on-launch " \
    "no-break-on-launch "

int command_check(const struct options *options);
int command_inspect(const struct options *options);
int command_explain(const struct options *options);
int command_fix(const struct options *options);
int command_token(const struct options *options);
int command_pair(const struct options *options);
int command_boards(const struct options *options);
int command_unpair(const struct options *options);
int command_status(const struct options *options);
int command_run(const struct options *options);
int command_attach(const struct options *options);
int command_exec(const struct options *options);
int command_resume(const struct options *options);
int command_crashes(const struct options *options);
int command_core(const struct options *options);
int command_pipe(const struct options *options);
int command_ide(const struct options *options);
int command_sessions(const struct options *options);
int command_stop(const struct options *options);
int command_files(const struct options *options);
int command_stack(const struct options *options);
int command_ps(const struct options *options);
int command_cache(const struct options *options);
