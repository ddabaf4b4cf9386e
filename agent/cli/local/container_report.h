/* A report from inside a container of this machine. The agent's worker makes it, with no daemon and no token. */
#pragma once

#include "base/json.h"
#include "cli/options.h"
#include "wire/job.h"

/* Takes the request. `lend` is a folder of ours for the job to see, or null. Null after saying why. */
json_t *container_report(const struct options *options, enum job_kind kind, json_t *request, const char *lend);
