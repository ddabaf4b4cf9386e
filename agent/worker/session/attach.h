/* Whether a running process can be debugged without harm, and whether its kernels can. */
#pragma once

#include "job.h"

bool attach_examine(struct session_job *job);
/* With the findings in place. It may settle for CPU code. */
bool attach_admit(struct session_job *job);
/* Whether a check matters even to a session of CPU code alone. */
bool attach_needs(const struct finding *finding);
