/* Reads a core as systemd-coredump keeps it: with zstd, LZ4 or no compression, as its name ends. */
#pragma once

#include <lz4frame.h>
#include <zstd.h>

#include "base/buffer.h"

struct unpacker {
    int fd; /* the caller's */
    const char *name;
    ZSTD_DCtx *zstd;
    LZ4F_decompressionContext_t lz4;
    struct buffer packed;
    bool in_frame;
    bool damaged; /* it makes no sense from here on, or ends too soon */
};

/* Gives less than was asked for only at the end of what can be read. */
size_t unpacker_read(struct unpacker *unpacker, char *out, size_t length);
/* Frees what it holds. It may be read again, from the start. */
void unpacker_rewind(struct unpacker *unpacker);
#define AUTO_UNPACKER CLEANUP(unpacker_rewind)
