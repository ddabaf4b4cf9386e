/* An archive carries files in either direction. It is a run of frames, cut into blocks, each compressed if that shrinks
 * it.
 *
 *   ENTRY [SIGNATURE]                                a file, folder or link, and the chunks of the writer's copy
 *   ENTRY (BYTES | REUSE)... (SEAL | LOOSE | VOID)   a file with its content */
#pragma once

#include <zstd.h>

#include <stdint.h>

#include "base/json.h"
#include "wire/frame.h"

struct archive_writer {
    struct buffer plain;  /* frames; add to it */
    struct buffer packed; /* blocks; take from it */
    ZSTD_CCtx *context;
};

/* Adds to `plain`. 1 when there is more, 0 at the end, or a negative errno. */
typedef int (*archive_producer)(void *context, struct buffer *plain);

/* Makes one block. Call it when the last has been sent. Returns as the producer does. */
int archive_fill(struct archive_writer *writer, archive_producer produce, void *context);
void archive_writer_free(struct archive_writer *writer);
#define AUTO_ARCHIVE_WRITER CLEANUP(archive_writer_free)

struct archive_reader {
    struct buffer packed; /* add to it */
    struct buffer plain;
    ZSTD_DCtx *context;
};

/* As frame_take(). */
int archive_take(struct archive_reader *reader, struct frame *frame);
void archive_reader_free(struct archive_reader *reader);
#define AUTO_ARCHIVE_READER CLEANUP(archive_reader_free)
