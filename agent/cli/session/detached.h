/* What the host keeps of a detached job, so that `resume` can put its results where `exec` would have. The board has no
 * say in that. It is $XDG_STATE_HOME/jetson-debug/jobs/ID.json. Functions that return int give 0, or -1 after saying
 * why. */
#pragma once

#include "host_session.h"

/* Notes the session, which is waiting, and starts it. */
int detached_start(struct host_session *session);
/* Sets the options, which point into the note, and goes to the job's folder. The note stays null if another host has
 * started the job. */
int detached_recall(const char *id, json_t **note, struct options *options);
void detached_restore(json_t *note, struct results *results);
/* Deletes it on both sides. */
void detached_forget(struct client *client, const char *id);
