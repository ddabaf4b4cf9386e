/* VS Code's launch.json, which has comments and the user's own layout, and so is edited as text. */
#pragma once

#include "base/json.h"

/* The text with the entry in place of the one of that name, or else first. Null when it has no list of configurations.
 */
char *launch_json_add(const char *text, const json_t *entry);
