/* The answer to POST /libraries: for each file that was asked for, in order, one line and perhaps the content.
 *
 *   same            the asker's stamp is current
 *   gone            the file cannot be read
 *   file SIZE STAMP followed by SIZE bytes
 *
 * A bundle names no path, so it cannot steer where a file is written. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

enum { STAMP_SIZE = 100 };

struct bundle_event {
    enum { BUNDLE_SAME, BUNDLE_GONE, BUNDLE_BEGIN, BUNDLE_CONTENT } kind;
    size_t index;
    bool whole;             /* this event completes the file */
    uint64_t size;          /* BUNDLE_BEGIN */
    char stamp[STAMP_SIZE]; /* BUNDLE_BEGIN */
    const char *data;       /* BUNDLE_CONTENT */
    size_t length;
};

struct bundle_reader {
    size_t index; /* how many files are done */
    uint64_t left;
};

/* Takes an event from the front: 1, 0 when more must come, or -1 for nonsense. */
int bundle_take(struct bundle_reader *reader, struct buffer *in, struct bundle_event *event);
/* Changes whenever the file's content can have. A build id would not do: two builds can share one. */
char *bundle_stamp(const struct stat *status);
