/* Whether a session may start. */
#pragma once

#include "job.h"

/* Gathers the facts, and judges the request by them. */
bool session_admit(struct session_job *job);
