/* VS Code's launch.json, which has comments and the user's own layout, and so is edited as text. */
#pragma once

#include "base/json.h"

/* The text with the entry in it, first. It takes the place of one of its name that starts the same command; beside any
 * other of that name, it is renamed with a number. Null when the text has no list of configurations. */
char *launch_json_add(const char *text, json_t *entry);
