/* The requests of NVIDIA's debugger API. Their numbers are the same in every release, which only adds more. */
#pragma once

#include "backend.h"

enum { REQUEST_FINALIZE = 3 };
enum { DONE = 0, NOT_MAPPED = 0x09, BAD_WARP = 0x0d, NO_EVENT = 0x16, NOT_SUPPORTED = 0x2e };

struct request {
    struct backend *backend;
    struct device *device;
    struct buffer *in, *out;
    uint32_t constant; /* from the table's row */
    /* As many of these as the request starts with. */
    struct warp *sm, *warp;
    uint32_t lane;
};

/* Returns the result. The outputs have their full size also after an error, because the debugger copies them unseen. */
uint32_t request_answer(struct backend *backend, uint32_t number, struct buffer *arguments, struct buffer *outputs);
