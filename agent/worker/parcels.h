/* Parcels as the body of a job's request and of its answer. */
#pragma once

#include "parcel/parcel.h"
#include "worker.h"

/* Waits for the next frame: 1, 0 at the end of the body, or a negative errno. */
int parcels_read(struct worker *worker, struct parcel_reader *reader, struct frame *frame);
/* Returns the job's exit code. FRAME_DONE is for the caller to send. */
int parcels_write(parcel_producer produce, void *context);
