/* The board's own cuda-gdb, for whichever kind of session starts it. */
#pragma once

#include "job.h"

/* Its path; or null, after a refusal. */
char *gdb_find(const struct session_job *job);
/* Adds the variables by which it gets the host's sources. */
void gdb_add_environment(const struct session_job *job, struct strv *environment);
