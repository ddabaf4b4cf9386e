/* VS Code's launch.json, which has comments and the user's own layout, and so is edited as text. */
#pragma once

#include "base/json.h"

/* Of the scripts that an entry has for its debugger. */
#define SCRIPT_ENDING "-cuda-gdb"

/* The text with the entry in it, first. It takes the place of one of its name that starts the same command; beside any
 * other of that name, it is renamed with a number. If the user has `chosen` the name, it takes the place of any of
 * ours. Null when the text has no list of configurations, or with a `fault` when that name is taken. */
char *launch_json_add(const char *text, json_t *entry, bool chosen, const char **fault);
