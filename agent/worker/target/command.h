/* From what a request names to what is really run. */
#pragma once

#include "probe/program.h"
#include "worker/worker.h"

/* Sources the request's "setup" into its "env", finds a bare name on PATH, and puts a script's interpreter in place of
 * the "program", with the rest under "script". Then examines that program. False after a refusal. */
bool command_resolve(const struct worker *worker, const struct facts *facts, bool launching,
                     struct program_facts *program);
