/* The end of a session, whatever caused it. The output flows until the last process has gone. */
#pragma once

#include "job.h"

/* The two ways for a kind to stop: a child that is the program, and a program under a debugger. They give
 * whether it was cut short. */
bool ending_stop_program(struct session_job *job);
bool ending_stop_debugged(struct session_job *job);
/* Lets an attached process go, ends all that still runs, and gives what the agent is to be told. */
json_t *ending_clear_up(struct session_job *job, bool cut_short);
/* For a kind that has a child. Sends the host its exit code with what `outcome` has, and waits for the host if that
 * was asked for. The reason is that of a session whose child has exited by itself. */
void ending_tell_host(struct session_job *job, json_t *end, json_t *outcome, bool cut_short, const char *reason);
