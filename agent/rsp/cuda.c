#include "rsp/cuda.h"

#include "base/text.h"

static bool read_binary(const struct rsp_item *item, const char *prefix, void *fields, size_t size) {
    AUTO_BUFFER struct buffer bytes = {0};
    if (!rsp_packet(item, prefix))
        return false;
    rsp_unescape(&bytes, item->body + strlen(prefix), min_size(item->body_length - strlen(prefix), 2 * size));
    memset(fields, 0, size);
    memcpy(fields, buffer_text(&bytes), min_size(bytes.length, size));
    return true;
}

bool cuda_read_request(const struct rsp_item *item, struct cuda_request *request) {
    return read_binary(item, "vCUDA;", request, sizeof *request);
}

bool cuda_read_answer(const struct rsp_item *item, struct cuda_answer *answer) {
    return read_binary(item, "OK;", answer, sizeof *answer);
}

size_t cuda_request_size(const struct cuda_request *request) {
    switch (request->number) {
    case CUDA_SET_BREAKPOINT:
    case CUDA_UNSET_BREAKPOINT:
        return sizeof *request;
    case CUDA_FINALIZE:
    case CUDA_COUNT_DEVICES:
    case CUDA_CLEAR_ATTACH_STATE:
    case CUDA_ACKNOWLEDGE:
        return offsetof(struct cuda_request, first);
    default:
        return offsetof(struct cuda_request, address);
    }
}

void cuda_add_request(struct buffer *out, const struct cuda_request *request) {
    rsp_add_binary(out, "vCUDA;", (const char *)request, cuda_request_size(request));
}

/* The number is little-endian, and none is above 255. */
static int own_number(const char *body) {
    return hex_byte(after_prefix(body, "qnv."));
}

static bool is_bare(const struct rsp_item *item, const char *initialize, int more) {
    return item->kind == RSP_PACKET && item->body_length == strlen("qnv.00000000") && own_number(initialize) >= 0 &&
           own_number(item->body) == own_number(initialize) + more;
}

bool cuda_asks_for_interrupt(const struct rsp_item *item, const char *initialize) {
    return is_bare(item, initialize, 3);
}

/* cuda-gdb 11.2 and 12.4 end it with a semicolon. */
bool cuda_finalizes(const struct rsp_item *item, const char *initialize) {
    struct rsp_item bare = *item;
    bare.body_length -= item->kind == RSP_PACKET && has_suffix(item->body, ";");
    return is_bare(&bare, initialize, 5) || is_bare(item, initialize, 1);
}

bool cuda_is_initialized(const char *answer) {
    /* It follows three results. */
    static const size_t offset = 3 * (sizeof "00000000;" - 1);
    return answer && strlen(answer) > offset && after_prefix(answer + offset, "01");
}

bool rsp_lists_driver(const struct rsp_item *item) {
    return (rsp_packet(item, "l") || rsp_packet(item, "m")) && strstr(item->body, " l_ld=") &&
           strstr(item->body, "/libcuda.so");
}
