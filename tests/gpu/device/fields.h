/* The debugger's messages are little-endian fields with no padding. */
#pragma once

#include "device.h"

static inline void put32(struct buffer *out, uint32_t value) {
    buffer_add(out, &value, sizeof value);
}

static inline void put64(struct buffer *out, uint64_t value) {
    buffer_add(out, &value, sizeof value);
}

static inline void put_dim(struct buffer *out, struct dim value) {
    buffer_add(out, &value, sizeof value);
}

static inline void put_zeros(struct buffer *out, size_t count) {
    AUTO_FREE char *zeros = xzalloc(count);
    buffer_add(out, zeros, count);
}

/* How both a launch's event and a grid's description end. */
static inline void put_grid(struct buffer *out, const struct grid *grid) {
    enum { APPLICATION_KERNEL = 2, FROM_THE_CPU = 0 };
    put64(out, CONTEXT_ID);
    put64(out, grid->module);
    put64(out, grid->entry); /* as the function's handle */
    put64(out, grid->entry);
    put_dim(out, grid->size);
    put_dim(out, grid->block);
    put32(out, APPLICATION_KERNEL);
    put64(out, 0); /* its parent */
    put32(out, FROM_THE_CPU);
}

/* Past the end, these give 0. */
static inline uint64_t take(struct buffer *in, size_t size) {
    uint64_t value = 0;
    size = min_size(size, in->length);
    memcpy(&value, in->data, size);
    buffer_drop(in, size);
    return value;
}

static inline uint32_t take32(struct buffer *in) {
    return (uint32_t)take(in, 4);
}

static inline uint64_t take64(struct buffer *in) {
    return take(in, 8);
}
