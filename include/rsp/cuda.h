/* cuda-gdb's requests to the driver's back end, which the server passes on unread. A request is the API's major
 * version, a number and the arguments; an answer is a result and the outputs. The numbers are the same in every
 * release. */
#pragma once

#include <stdint.h>

#include "rsp/packet.h"

enum cuda_number {
    CUDA_FINALIZE = 3,
    CUDA_SUSPEND = 4,
    CUDA_RESUME = 5,
    CUDA_COUNT_DEVICES = 28,
    CUDA_SET_BREAKPOINT = 40,
    CUDA_UNSET_BREAKPOINT = 41,
    CUDA_CLEAR_ATTACH_STATE = 53,
    CUDA_ACKNOWLEDGE = 55,
    CUDA_SET_LAUNCH_MODE = 60,
    CUDA_NEXT_EVENT = 65,
    CUDA_CLEAN_UP = 76,
};

/* None of the requests above has more arguments than these two. */
struct cuda_request {
    uint32_t major, number;
    uint32_t first; /* the device, where there is one */
    uint64_t address;
} __attribute__((packed));

struct cuda_answer {
    uint32_t result; /* 0 for success */
    uint32_t first;
};

/* These two are false for any other packet. What a packet lacks is 0. */
bool cuda_read_request(const struct rsp_item *item, struct cuda_request *request);
bool cuda_read_answer(const struct rsp_item *item, struct cuda_answer *answer);
size_t cuda_request_size(const struct cuda_request *request);
void cuda_add_request(struct buffer *out, const struct cuda_request *request);

/* Whether it is a piece of the list of libraries, with libcuda in it. */
bool rsp_lists_driver(const struct rsp_item *item);

/* The server's own CUDA packets, "qnv.", are numbered anew in each release. gdb's first always initialises, and the
 * number of the one that asks "was Ctrl-C typed while the device stepped?" is 3 more. */
bool cuda_asks_for_interrupt(const struct rsp_item *item, const char *initialize);
/* The one that ends the back end is 5 more, or in the newest source 1 more. Where it is not, those have arguments. */
bool cuda_finalizes(const struct rsp_item *item, const char *initialize);
/* Whether the answer to that first packet says that the back end is there. */
bool cuda_is_initialized(const char *answer);
