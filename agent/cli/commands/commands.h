/* The commands. Each returns its exit code, or -1 after it has said what went wrong. */
#pragma once

#include "cli/console.h"

#define LAUNCH_OPTIONS "board remote send directory env cwd stdin display privilege toolkit force no-relay "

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
int command_pipe(const struct options *options);
int command_ide(const struct options *options);
int command_sessions(const struct options *options);
int command_stop(const struct options *options);
int command_cache(const struct options *options);
