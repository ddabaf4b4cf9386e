/* The folder of a detached job. The spooler holds a lock on it while the job runs. Its label has the "job". */
#pragma once

#include "worker/worker.h"

/* Frames of the session's stream: output, and at the end STDIO_EXIT. They follow an ARCHIVE_NOTE with the "version",
 * and with how many bytes of output there were "before", in files that a full quota has made give way to this one. */
#define SPOOL_NAME "spool"
enum { SPOOL_VERSION = 1 };
/* A FIFO of frames from whoever resumes: STDIO_SIGNAL; and STDIO_ACK as a sign of life, with the number of bytes of
 * output that its host has had if that is all there is. */
#define CONTROL_NAME "control"

int spooler_serve(struct worker *worker);
