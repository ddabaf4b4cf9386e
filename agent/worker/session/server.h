/* What the kinds of session that have a debugger share: their need of cuda-gdbserver, and its start. */
#pragma once

#include "job.h"

bool server_needs(const struct session_job *job, const struct finding *finding);
/* Finds the server, makes sure that an attach can begin, and makes the link a part of the loop. */
bool server_prepare(struct session_job *job);
/* Has the server start the program, and waits until it holds that. */
bool server_launch(struct session_job *job);
/* The same for the target, if there is one. A failure ends the session. */
void server_attach(struct session_job *job);
