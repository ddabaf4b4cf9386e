/* Archives as the body of a job's request and of its answer. */
#pragma once

#include "archive/archive.h"
#include "worker.h"

/* Waits for the next frame: 1, 0 at the end of the body, or a negative errno. */
int archives_read(struct worker *worker, struct archive_reader *reader, struct frame *frame);
/* Returns the job's exit code. FRAME_DONE is for the caller to send. */
int archives_write(archive_producer produce, void *context);
