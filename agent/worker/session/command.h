/* From what a request names to what is really run. */
#pragma once

#include "launch.h"
#include "probe/program.h"

/* Sources the set-up script, finds a bare name on PATH, and puts a script's interpreter in the program's place. Then
 * examines that program. False after a refusal. */
bool command_resolve(const struct worker *worker, const struct facts *facts, bool launching, struct launch *launch,
                     struct program_facts *program);
