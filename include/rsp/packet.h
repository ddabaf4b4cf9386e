/* The framing of gdb's remote protocol. */
#pragma once

#include "base/buffer.h"

enum { RSP_LIMIT = 1 << 20 };

/* Our relay and our worker talk through notifications that start with this. Neither gdb nor the server sees them.
 *
 *   hello            to the worker: send the program's output in this stream too
 *   ahead            to the worker, from version 2: fetch all the pieces of a long answer, and tell of ranges
 *   ranges:TEXT      from the worker, before a stop, if they have changed (see rsp/ranges.h)
 *   wait             to the worker: hold what follows until the server has answered
 *   output:HEX       from the worker
 *   hold, flow       to the worker: the user's terminal is behind, so the program must wait; and the end of that
 *   reading          from the worker: the program waits for a line
 *   input:HEX        to the worker; empty for the end of input
 *   located:ADDR:HEX from the worker, before a list of libraries: the file at that address, whose name is relative
 *   symbols:TABLE    to the worker, before qSymbol: gdb's answers (see rsp/symbols.h)
 *   asked:NAME,...   from the worker, before the round's end: the names that the server asked for */
#define RSP_OURS "jd."
enum { RSP_RELAY_VERSION = 2 };

struct rsp_item {
    enum { RSP_ACK, RSP_INTERRUPT, RSP_PACKET, RSP_NOTICE, RSP_NOISE } kind;
    const char *raw; /* as it came; good until the buffer next grows */
    size_t raw_length;
    char *body; /* of a packet or notice, with runs expanded; else empty */
    size_t body_length;
};

struct rsp_reader {
    struct buffer in;
    struct buffer body;
    bool in_noise; /* a line of text has begun, and not ended */
    bool has_runs; /* only what a server sends is run-length encoded */
};

/* Takes the next item from reader->in. False when more must come. Every byte ends up in exactly one item. */
bool rsp_take(struct rsp_reader *reader, struct rsp_item *item);
void rsp_reader_free(struct rsp_reader *reader);
/* What follows the prefix in an item of this kind, or null. */
const char *rsp_packet(const struct rsp_item *item, const char *prefix);
const char *rsp_notice(const struct rsp_item *item, const char *prefix);

void rsp_add_packet(struct buffer *out, const char *format, ...) PRINTF(2);
void rsp_add_notice(struct buffer *out, const char *format, ...) PRINTF(2);
/* A packet of a prefix and binary data, as qXfer's answers are; and the reverse, for the part after the prefix. */
void rsp_add_binary(struct buffer *out, const char *prefix, const char *data, size_t length);
void rsp_unescape(struct buffer *out, const char *data, size_t length);
