/* Cuts a file where its content says to, so that an insertion moves no later cut. Two versions of a file then have most
 * chunks in common, and a signature, which lists one's chunks, lets the other be sent as a difference. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* A smaller file is sent whole, and so are the rest once one archive has this many bytes of signatures. */
enum { SMALLEST_DELTA = 16384, MAX_SIGNATURES = 32 << 20 };

struct chunker {
    int fd;
    unsigned bits; /* a chunk is some two to the power of this long */
    struct buffer window;
    size_t length; /* of the current chunk, which is at the window's front */
    bool ended;
    uint64_t gear[256];
};

void chunker_begin(struct chunker *chunker, int fd, unsigned bits);
/* Moves to the next chunk: 1, 0 at the end, or a negative errno. */
int chunker_next(struct chunker *chunker);

/* Adds an ARCHIVE_SIGNATURE frame, unless the file is small or is not there. */
void signature_add(struct buffer *out, const char *path);

struct known_chunk {
    uint32_t length;
    unsigned char hash[12];
    uint64_t offset; /* not sent */
};

struct signature {
    unsigned bits;
    VEC(struct known_chunk) chunks;
};

/* Replaces it. Nonsense gives one with no chunks. */
void signature_read(struct signature *signature, const char *data, size_t length);
/* Where the signature's file has these bytes, or -1. */
int64_t signature_find(const struct signature *signature, const char *data, size_t length);
void signature_free(struct signature *signature);
