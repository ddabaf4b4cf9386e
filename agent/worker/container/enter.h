/* Takes a job that the broker left as root into the container that its request names, or that its process is in. */
#pragma once

#include "wire/job.h"
#include "worker/worker.h"

/* First of all. Runs this program again from a sealed copy in memory: an image could make a child of ours run
 * /proc/self/exe, and then write to that file of the board. */
void enter_seal_self(char **argv);
/* Returns in the process that is to do the job: inside, or as it was for a job that stays on the board. `lend` is a
 * folder of the board for the job to see below LENT_FOLDER, or null. False after a refusal. */
bool enter_container(struct worker *worker, enum job_kind kind, const char *lend);
