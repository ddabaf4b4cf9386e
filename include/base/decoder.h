/* Turns text as editors and terminals save it into UTF-8 with LF line ends, a piece at a time. It takes UTF-8 and
 * UTF-16 of either byte order, with or without a mark, and CRLF or CR. A no-break space becomes a space. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct decoder {
    enum { ENCODING_UNDECIDED, ENCODING_UTF8, ENCODING_UTF16LE, ENCODING_UTF16BE } encoding;
    unsigned char held[4]; /* bytes whose meaning depends on those to come */
    size_t held_count;
    bool after_cr;
};

/* Start with a zeroed decoder, and end with a piece of length 0. */
void decoder_feed(struct decoder *decoder, const char *data, size_t length, struct buffer *out);
/* Decodes a whole file. Null when the result holds a NUL, and so is not text. */
char *decode_text(const char *data, size_t length);
