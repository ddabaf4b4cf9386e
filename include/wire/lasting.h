/* A stream that outlasts its connections. Each end keeps what it has sent until the other has acknowledged it, and on a
 * new connection sends that again. Every piece says where it belongs, so neither end waits for the other first. */
#pragma once

#include <stdint.h>

#include "wire/frame.h"

/* No more is added while so much is kept. */
enum { LASTING_WINDOW = 4 << 20 };

struct lasting {
    struct buffer kept; /* add to it */
    uint64_t start;     /* the place of its first byte in the stream */
    uint64_t sent, received, acknowledged;
    bool ends; /* set it when no more will be added */
    bool said_end, other_ended;
};

/* Call it for each new connection. */
void lasting_restart(struct lasting *stream, struct buffer *wire);
/* Adds the frames that are due, while the wire's queue is short. */
void lasting_write(struct lasting *stream, struct buffer *wire);
/* Takes the whole frames, and adds what is new in them. False if they make no sense. */
bool lasting_read(struct lasting *stream, struct buffer *wire, struct buffer *in);
size_t lasting_unsent(const struct lasting *stream);
void lasting_free(struct lasting *stream);
