/* Names the place of an address: its function and source line, and those of the calls that were inlined there. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/json.h"

/* Adds a copy of `frame` for each, innermost first, with "function", "file", "line" and "inlined". The module may be
 * null. */
void frames_describe(Dwfl_Module *module, Dwarf_Addr address, const json_t *frame, json_t *frames);
