/* A container's seccomp filter. The kernel shows a process's filter only to a tracer that has stopped it, so it is made
 * again from the engine's profile. */
#pragma once

#include "base/json.h"
#include "wire/container.h"

/* Takes the "seccomp" of an OCI config, or null for none, and puts the filter into the plan. 0 or a negative errno. */
int filter_compile(const json_t *profile, struct entry_plan *plan);
