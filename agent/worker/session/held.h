/* A session whose program is started by something else: by a launcher that we start, or by systemd. The program is held
 * at its first instruction and becomes the job's target. The server attaches to it, but it ends with the session, as a
 * launched one does. */
#pragma once

#include "job.h"

/* Does nothing for any other session. */
bool held_prepare(struct session_job *job);

/* For held_service.c, which gives the service's first process once that has stopped itself; or 0, after saying why. */
pid_t held_start_service(struct session_job *job, int64_t deadline, char **wanted);
/* Once that is held, makes the job an attach that takes root. Gives the path of our copy of the build, if any. */
bool held_join_service(struct session_job *job, const char **build);
/* The end of what the launcher or the service has printed, for a refusal. */
char *held_last_words(struct session_job *job);
