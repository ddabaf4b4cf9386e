/* The end of a session, whatever caused it. The output flows until the last process has gone. */
#pragma once

#include "stream.h"

/* Ends what still runs, clears up, and gives what the agent is to be told. */
json_t *ending_run(struct stream *stream);
/* Why the session was ended from outside, or null if it was not. */
const char *ending_cause(const struct stream *stream);
/* Sends what is queued, and waits until the client has gone. */
void ending_linger(struct stream *stream);
