/* Starts one of NVIDIA's tools in front of the program, and judges whether it has done its work. */
#pragma once

#include "job.h"

/* The report, if the tool writes one, is to have the path `stem` and an ending of the tool's choice. */
bool tool_prepare(struct session_job *job, const char *stem);
/* Once it has exited. Returns the exit code for the host, and may give the outcome a "detail". */
int tool_judge(const struct session_job *job, bool has_report, json_t *outcome);
