#include "device.h"

/* Far from anything that a process maps, because gdb tells device code by its address. */
#define CODE_START UINT64_C(0x50000000000)
#define HEAP_START UINT64_C(0x60000000000)
enum { HEAP_LIMIT = 1 << 26, PARAMETERS_START = 0x160, PRIVATE_BYTES = 1 << 16 };

#define ALL_WARPS(warp, device) \
    for (__typeof__(&(device)->warps[0][0]) warp = (void *)(device)->warps; \
         (const void *)warp < (const void *)((device)->warps + SMS); warp++)

uint64_t device_load(struct device *device, const char *cubin, size_t size) {
    const struct module *last = device_module(device, device->modules.count);
    struct module module = module_load(cubin, size, last ? last->end : CODE_START);
    *VEC_ADD(device->modules) = module;
    return device->modules.count;
}

const struct module *device_module(const struct device *device, uint64_t id) {
    return id && id <= device->modules.count ? &device->modules.items[id - 1] : NULL;
}

static uint64_t module_at(const struct device *device, uint64_t address) {
    for (size_t i = 0; i < device->modules.count; i++)
        if (address >= device->modules.items[i].start && address < device->modules.items[i].end)
            return i + 1;
    return 0;
}

uint64_t device_allocate(struct device *device, size_t size) {
    uint64_t address = HEAP_START + device->heap.length;
    if (size > HEAP_LIMIT - device->heap.length)
        return 0;
    AUTO_FREE char *zeros = xzalloc(size);
    buffer_add(&device->heap, zeros, size);
    return address;
}

static char *within(char *store, size_t store_size, uint64_t offset, size_t size) {
    return offset <= store_size && size <= store_size - offset ? store + offset : NULL;
}

char *device_memory(struct device *device, enum memory memory, uint64_t address, size_t size) {
    static char private[PRIVATE_BYTES];
    const struct module *module = device_module(device, module_at(device, address));
    if (memory == MEMORY_PRIVATE)
        return within(private, sizeof private, address % (PRIVATE_BYTES / 2), size);
    if (memory == MEMORY_PARAMETERS)
        return within(device->grid.parameters, PARAMETER_BYTES, address - PARAMETERS_START, size);
    if (module)
        return (char *)module_code(module, address, size);
    return memory == MEMORY_CODE ? NULL : within(device->heap.data, device->heap.length, address - HEAP_START, size);
}

static struct dim spread(uint32_t number, struct dim size) {
    return (struct dim){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

void device_launch(struct device *device, const struct call *call, const char *parameters) {
    struct grid *grid = &device->grid;
    *grid = (struct grid){.id = grid->id + 1,
                          .module = module_at(device, call->handle),
                          .entry = call->handle,
                          .thread = call->thread,
                          .size = call->grid,
                          .block = call->block};
    memcpy(grid->parameters, parameters, PARAMETER_BYTES);
    uint32_t blocks = grid->size.x * grid->size.y * grid->size.z;
    uint32_t threads = grid->block.x * grid->block.y * grid->block.z;
    uint32_t warps = (threads + LANES - 1) / LANES;
    for (uint32_t block = 0; block < blocks && (block / SMS + 1) * warps <= WARPS; block++)
        for (uint32_t first = 0; first < threads; first += LANES) {
            struct warp *warp = &device->warps[block % SMS][block / SMS * warps + first / LANES];
            free(warp->registers);
            *warp = (struct warp){.valid = true,
                                  .block = spread(block, grid->size),
                                  .first_thread = first,
                                  .lanes = UINT32_MAX >> (LANES - min_size(threads - first, LANES)),
                                  .pc = grid->entry};
        }
}

bool device_is_busy(const struct device *device) {
    ALL_WARPS(warp, device) {
        if (warp->valid)
            return true;
    }
    return false;
}

bool device_has_faulted(const struct device *device) {
    ALL_WARPS(warp, device) {
        if (warp->faulted)
            return true;
    }
    return false;
}

/* The encodings are those of compute capability 8.7. */
void device_step(struct device *device, struct warp *warp) {
    enum { BRANCH = 0x947, EXIT_ALWAYS = 0x794d, STORE = 0x985, STORE_GLOBAL = 0x986 };
    static const char null[8];
    struct {
        uint16_t head, operands;
        int32_t offset;
    } instruction = {.head = EXIT_ALWAYS};
    const char *code = device_memory(device, MEMORY_CODE, warp->pc, INSTRUCTION_BYTES);
    if (code)
        memcpy(&instruction, code, sizeof instruction);
    unsigned operation = instruction.head & 0xfff;
    warp->broken = false;
    warp->faulted = (operation == STORE || operation == STORE_GLOBAL) && !memcmp(device->grid.parameters, null, 8);
    if (warp->faulted)
        return;
    warp->pc += INSTRUCTION_BYTES;
    if (operation == BRANCH && instruction.offset < 0 && warp->turns++ < LOOP_TURNS)
        warp->pc -= (uint64_t)-instruction.offset;
    warp->valid = instruction.head != EXIT_ALWAYS;
    device->finished += !warp->valid && !device_is_busy(device);
}

static uint64_t *find_breakpoint(const struct device *device, uint64_t address) {
    VEC_FOREACH(breakpoint, device->breakpoints)
        if (*breakpoint == address)
            return breakpoint;
    return NULL;
}

void device_run_warp(struct device *device, struct warp *warp, uint64_t until) {
    while (warp->valid && !warp->faulted && warp->pc != until) {
        warp->broken = !device->passes_breakpoints && find_breakpoint(device, warp->pc);
        if (warp->broken)
            return;
        device_step(device, warp);
    }
}

bool device_run(struct device *device) {
    if (device->suspended)
        return false;
    ALL_WARPS(warp, device) {
        device_run_warp(device, warp, 0);
    }
    device->suspended = device_is_busy(device);
    return device->suspended;
}

void device_set_breakpoint(struct device *device, uint64_t address, bool set) {
    uint64_t *known = find_breakpoint(device, address);
    if (set && !known)
        *VEC_ADD(device->breakpoints) = address;
    if (!set && known)
        *known = device->breakpoints.items[--device->breakpoints.count];
}

uint32_t *warp_registers(struct warp *warp, uint32_t lane) {
    if (!warp->registers) {
        warp->registers = xzalloc(LANES * sizeof *warp->registers);
        for (uint32_t i = 0; i < LANES * REGISTERS; i++)
            warp->registers[i / REGISTERS][i % REGISTERS] = (warp->first_thread + i / REGISTERS) * 1000 + i % REGISTERS;
    }
    return warp->registers[lane];
}

struct dim device_thread_index(const struct device *device, const struct warp *warp, uint32_t lane) {
    return spread(warp->first_thread + lane, device->grid.block);
}
