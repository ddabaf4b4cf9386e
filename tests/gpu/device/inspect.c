#include "inspect.h"

#include "../driver/board.h"
#include "fields.h"

enum { WARP_ASSERT = 12, WARP_ILLEGAL_ADDRESS = 14 };

static uint32_t exception_of(const struct warp *warp) {
    return !warp->faulted ? 0 : board_has_quirk("assert") ? WARP_ASSERT : WARP_ILLEGAL_ADDRESS;
}

enum warp_state { VALID, BROKEN, FAULTED };

static uint64_t warps_that_are(enum warp_state state, const struct warp *sm) {
    uint64_t mask = 0;
    for (unsigned i = 0; i < WARPS; i++)
        mask |= (uint64_t)(sm[i].valid && (state == VALID || (state == BROKEN ? sm[i].broken : sm[i].faulted))) << i;
    return mask;
}

static uint64_t sms_with(enum warp_state state, const struct device *device) {
    uint64_t mask = 0;
    for (unsigned i = 0; i < SMS; i++)
        mask |= (uint64_t)(warps_that_are(state, device->warps[i]) != 0) << i;
    return mask;
}

/* For the device, an SM, a warp and a lane: the size of its record, then those of 32 possible attributes. */
uint32_t answer_device_info_sizes(struct request *request) {
    static const uint32_t sizes[4][33] = {{8, 8, 8, 8}, {20, 8}, {44, 4, 4, 4, 8}, {8}};
    put32(request->out, 32 + SMS * (28 + WARPS * (56 + LANES * 8)));
    buffer_add(request->out, sizes, sizeof sizes);
    return DONE;
}

static void put_warp(struct buffer *out, const struct device *device, const struct warp *warp) {
    enum { HAS_EXCEPTION_AND_ITS_PC = 4 | 8 };
    put64(out, device->grid.id);
    put_dim(out, warp->block);
    put_dim(out, device_thread_index(device, warp, 0));
    put32(out, warp->lanes); /* valid */
    put32(out, warp->lanes); /* active */
    put32(out, warp->faulted ? HAS_EXCEPTION_AND_ITS_PC : 0);
    if (warp->faulted) {
        put32(out, exception_of(warp));
        put64(out, warp->pc);
    }
    for (uint32_t lanes = warp->lanes; lanes; lanes >>= 1)
        put64(out, warp->pc);
}

/* Always the whole state, also when only the changes were asked for. */
uint32_t answer_device_info(struct request *request) {
    enum { FULL = 0, HAS_THREE_MASKS = 7, HAS_UPDATE_MASK = 1 };
    const struct device *device = request->device;
    AUTO_BUFFER struct buffer info = {0};
    put32(&info, FULL);
    put32(&info, HAS_THREE_MASKS);
    put64(&info, (1 << SMS) - 1);
    put64(&info, sms_with(VALID, device));
    put64(&info, sms_with(FAULTED, device));
    for (unsigned i = 0; i < SMS; i++) {
        const struct warp *sm = device->warps[i];
        if (!warps_that_are(VALID, sm))
            continue;
        put64(&info, warps_that_are(VALID, sm));
        put64(&info, warps_that_are(BROKEN, sm));
        put32(&info, HAS_UPDATE_MASK);
        put64(&info, (UINT64_C(1) << WARPS) - 1);
        for (const struct warp *warp = sm; warp < sm + WARPS; warp++)
            if (warp->valid)
                put_warp(&info, device, warp);
    }
    put32(request->out, (uint32_t)info.length);
    buffer_add(request->out, info.data, info.length);
    return DONE;
}

uint32_t answer_faulted_sms(struct request *request) {
    put64(request->out, sms_with(FAULTED, request->device));
    put_zeros(request->out, take32(request->in) * sizeof(uint64_t));
    return DONE;
}

uint32_t answer_valid_warps(struct request *request) {
    put64(request->out, warps_that_are(VALID, request->sm));
    return DONE;
}

uint32_t answer_broken_warps(struct request *request) {
    put64(request->out, warps_that_are(BROKEN, request->sm));
    return DONE;
}

uint32_t answer_grid_info(struct request *request) {
    const struct grid *grid = &request->device->grid;
    put32(request->out, 0);
    put64(request->out, grid->id);
    put32(request->out, grid->thread);
    put_grid(request->out, grid);
    put_zeros(request->out, request->constant - request->out->length);
    return DONE;
}

uint32_t answer_warp_state(struct request *request) {
    const struct warp *warp = request->warp;
    put64(request->out, request->device->grid.id);
    put64(request->out, warp->pc);
    put_dim(request->out, warp->block);
    put32(request->out, warp->lanes);
    put32(request->out, warp->lanes);
    put32(request->out, warp->faulted);
    for (uint32_t lane = 0; lane < LANES; lane++) {
        put64(request->out, warp->pc);
        put_dim(request->out, device_thread_index(request->device, warp, lane));
        put32(request->out, exception_of(warp));
    }
    put_zeros(request->out, request->constant - request->out->length);
    return DONE;
}

uint32_t answer_grid_status(struct request *request) {
    enum { ACTIVE = 2, TERMINATED = 4 };
    bool active = take64(request->in) == request->device->grid.id && device_is_busy(request->device);
    put32(request->out, active ? ACTIVE : TERMINATED);
    return DONE;
}

uint32_t answer_grid_id(struct request *request) {
    put64(request->out, request->device->grid.id);
    return DONE;
}

uint32_t answer_block_index(struct request *request) {
    put_dim(request->out, request->warp->block);
    return DONE;
}

uint32_t answer_thread_index(struct request *request) {
    put_dim(request->out, device_thread_index(request->device, request->warp, request->lane));
    return DONE;
}

uint32_t answer_lanes(struct request *request) {
    put32(request->out, request->warp->valid ? request->warp->lanes : 0);
    return DONE;
}

uint32_t answer_pc(struct request *request) {
    put64(request->out, request->warp->pc);
    return DONE;
}

uint32_t answer_exception(struct request *request) {
    put32(request->out, exception_of(request->warp));
    return DONE;
}

uint32_t answer_register(struct request *request) {
    put32(request->out, warp_registers(request->warp, request->lane)[take32(request->in) % REGISTERS]);
    return DONE;
}

uint32_t answer_registers(struct request *request) {
    uint32_t first = take32(request->in);
    uint32_t count = take32(request->in);
    for (uint32_t i = first; i < first + count; i++)
        put32(request->out, warp_registers(request->warp, request->lane)[i % REGISTERS]);
    return DONE;
}

uint32_t answer_write_register(struct request *request) {
    uint32_t number = take32(request->in);
    warp_registers(request->warp, request->lane)[number % REGISTERS] = take32(request->in);
    return DONE;
}

static char *take_range(struct request *request, uint32_t *size) {
    uint64_t address = take64(request->in);
    *size = take32(request->in);
    return device_memory(request->device, request->constant, address, *size);
}

uint32_t answer_read(struct request *request) {
    uint32_t size = 0;
    const char *memory = take_range(request, &size);
    if (memory)
        buffer_add(request->out, memory, size);
    else
        put_zeros(request->out, size);
    return memory ? DONE : NOT_MAPPED;
}

uint32_t answer_write(struct request *request) {
    uint32_t size = 0;
    char *memory = take_range(request, &size);
    if (memory)
        memcpy(memory, request->in->data, size);
    return memory ? DONE : NOT_MAPPED;
}
