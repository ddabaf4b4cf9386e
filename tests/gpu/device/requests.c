#include "requests.h"

#include "fields.h"
#include "inspect.h"

static uint32_t answer_constant(struct request *request) {
    put32(request->out, request->constant);
    return DONE;
}

/* As many bytes as the constant says. */
static uint32_t answer_zeros(struct request *request) {
    put_zeros(request->out, request->constant);
    return DONE;
}

/* As many values as were asked for, after skipping as many arguments as the constant says. */
static uint32_t answer_zero_values(struct request *request) {
    buffer_drop(request->in, request->constant * sizeof(uint32_t));
    put_zeros(request->out, take32(request->in) * sizeof(uint32_t));
    return DONE;
}

/* It is always of the debugger's own release. */
static uint32_t answer_initialize(struct request *request) {
    for (int i = 0; i < 3; i++)
        put32(request->out, take32(request->in));
    request->backend->initialized = !request->backend->refusal;
    return request->backend->refusal;
}

static uint32_t answer_name(struct request *request) {
    static const char *const names[] = {"GA10B", "sm_87", "Simulated Orin"};
    buffer_add_text(request->out, names[request->constant]);
    put_zeros(request->out, take32(request->in) - request->out->length);
    return DONE;
}

/* gdb suspends the device even at the stop with which its detach ends, and never resumes it. */
static uint32_t answer_suspend(struct request *request) {
    request->device->suspended = request->constant && request->backend->debugger != DEBUGGER_ABSENT;
    return DONE;
}

static uint32_t answer_breakpoint(struct request *request) {
    device_set_breakpoint(request->device, take64(request->in), request->constant);
    return DONE;
}

static uint32_t answer_adjust(struct request *request) {
    uint64_t address = take64(request->in);
    put64(request->out, address - INSTRUCTION_BYTES + (uint64_t)take32(request->in) * INSTRUCTION_BYTES);
    return DONE;
}

/* Before CUDA 12 the driver disassembles. All that gdb must learn from it is the length of an instruction. */
static uint32_t answer_disassemble(struct request *request) {
    buffer_drop(request->in, sizeof(uint64_t));
    uint32_t text_bytes = take32(request->in);
    put32(request->out, INSTRUCTION_BYTES);
    put_zeros(request->out, text_bytes);
    return DONE;
}

/* The place, and whether it is valid. */
static uint32_t answer_fault_place(struct request *request) {
    put64(request->out, request->warp->pc);
    buffer_add_char(request->out, request->warp->faulted);
    return DONE;
}

static uint32_t answer_is_code(struct request *request) {
    buffer_add_char(request->out, device_memory(request->device, MEMORY_CODE, take64(request->in), 1) != NULL);
    return DONE;
}

/* The constant says how many arguments come before the count of steps. */
static uint32_t answer_step(struct request *request) {
    buffer_drop(request->in, request->constant * sizeof(uint32_t));
    request->device->steps++;
    for (uint32_t steps = take32(request->in); steps && request->warp->valid; steps--)
        device_step(request->device, request->warp);
    put64(request->out, UINT64_C(1) << (request->warp - request->sm));
    return DONE;
}

static uint32_t answer_run_until(struct request *request) {
    uint64_t warps = take64(request->in);
    uint64_t until = take64(request->in);
    for (unsigned i = 0; i < WARPS; i++)
        if (warps >> i & 1) {
            device_step(request->device, &request->sm[i]);
            device_run_warp(request->device, &request->sm[i], until);
        }
    return DONE;
}

static uint32_t answer_launch_mode(struct request *request) {
    request->backend->announces_launches = take32(request->in) == 0;
    return DONE;
}

static uint32_t answer_event(struct request *request) {
    enum { SYNCHRONOUS = 0 };
    struct buffer *events = &request->backend->events;
    if (take32(request->in) != SYNCHRONOUS || !events->length) {
        put_zeros(request->out, EVENT_BYTES);
        return NO_EVENT;
    }
    buffer_add(request->out, events->data, EVENT_BYTES);
    buffer_drop(events, EVENT_BYTES);
    return DONE;
}

static uint32_t answer_log(struct request *request) {
    put32(request->out, 0);
    return NO_EVENT;
}

static uint32_t answer_acknowledge(struct request *request) {
    request->backend->unacknowledged = request->backend->events.length;
    return DONE;
}

static uint32_t answer_image(struct request *request) {
    const struct module *module = device_module(request->device, take64(request->in));
    buffer_add(request->out, module->image.data, module->image.length);
    return DONE;
}

/* The first step of a detach. cuda-gdb 12.2 sets its breakpoints again after it, and aborts if one is then hit. */
static uint32_t answer_clear_attach_state(struct request *request) {
    request->device->passes_breakpoints = true;
    return DONE;
}

static uint32_t answer_cleanup(struct request *request) {
    if (request->backend->debugger == DEBUGGER_LEAVING)
        request->backend->debugger = DEBUGGER_CLEANING;
    return DONE;
}

/* How many of these four the arguments start with. */
enum scope { ALL, DEVICE, SM, WARP, LANE };

static const struct row {
    uint32_t (*answer)(struct request *request);
    enum scope scope;
    uint32_t constant;
} rows[] = {
    [2] = {answer_initialize, ALL},
    [REQUEST_FINALIZE] = {answer_zeros, ALL},
    [4] = {answer_suspend, DEVICE, true},
    [5] = {answer_suspend, DEVICE, false},
    [6] = {answer_thread_index, LANE},
    [7] = {answer_broken_warps, SM},
    [8] = {answer_valid_warps, SM},
    [9] = {answer_lanes, WARP},
    [10] = {answer_lanes, WARP},
    [11] = {answer_read, DEVICE, MEMORY_CODE},
    [13] = {answer_read, WARP, MEMORY_PARAMETERS},
    [14] = {answer_read, WARP, MEMORY_PRIVATE},
    [15] = {answer_read, LANE, MEMORY_PRIVATE},
    [16] = {answer_register, LANE},
    [17] = {answer_pc, LANE},
    [18] = {answer_pc, LANE},
    [20] = {answer_write, WARP, MEMORY_PARAMETERS},
    [21] = {answer_write, WARP, MEMORY_PRIVATE},
    [22] = {answer_write, LANE, MEMORY_PRIVATE},
    [23] = {answer_write_register, LANE},
    [26] = {answer_name, DEVICE, 0},
    [27] = {answer_name, DEVICE, 1},
    [28] = {answer_constant, ALL, 1}, /* devices */
    [29] = {answer_constant, DEVICE, SMS},
    [30] = {answer_constant, DEVICE, WARPS},
    [31] = {answer_constant, DEVICE, LANES},
    [32] = {answer_constant, DEVICE, REGISTERS},
    [33] = {answer_disassemble, DEVICE},
    [37] = {answer_exception, LANE},
    [38] = {answer_read, ALL, MEMORY_GLOBAL},
    [39] = {answer_write, ALL, MEMORY_GLOBAL},
    [40] = {answer_breakpoint, DEVICE, true},
    [41] = {answer_breakpoint, DEVICE, false},
    [43] = {answer_block_index, WARP},
    [45] = {answer_constant, LANE, 0}, /* the depth of calls */
    [51] = {answer_constant, LANE, 0}, /* and of system calls */
    [53] = {answer_clear_attach_state, ALL},
    [55] = {answer_acknowledge, ALL},
    [57] = {answer_grid_info, DEVICE, 88},
    [58] = {answer_grid_id, WARP},
    [59] = {answer_grid_status, DEVICE},
    [60] = {answer_launch_mode, ALL},
    [61] = {answer_zeros, DEVICE, 8}, /* its place on the PCI bus */
    [63] = {answer_adjust, DEVICE},
    [64] = {answer_fault_place, WARP},
    [65] = {answer_event, ALL},
    [66] = {answer_image, DEVICE},
    [67] = {answer_run_until, SM},
    [68] = {answer_warp_state, WARP, 808},
    [69] = {answer_registers, LANE},
    [70] = {answer_read, LANE, MEMORY_GLOBAL},
    [71] = {answer_write, LANE, MEMORY_GLOBAL},
    [72] = {answer_read, ALL, MEMORY_GLOBAL},
    [73] = {answer_write, ALL, MEMORY_GLOBAL},
    [75] = {answer_is_code, ALL},
    [76] = {answer_cleanup, ALL},
    [77] = {answer_zero_values, LANE, 0}, /* predicates */
    [79] = {answer_constant, DEVICE, PREDICATES},
    [80] = {answer_constant, LANE, 0}, /* the condition codes */
    [82] = {answer_name, DEVICE, 2},
    [83] = {answer_step, WARP, 0},
    [84] = {answer_faulted_sms, DEVICE},
    [85] = {answer_constant, DEVICE, UNIFORM_REGISTERS},
    [86] = {answer_zero_values, WARP, 1}, /* their values */
    [88] = {answer_constant, DEVICE, PREDICATES},
    [89] = {answer_zero_values, WARP, 0}, /* uniform predicates */
    [92] = {answer_grid_info, DEVICE, 100},
    [93] = {answer_zeros, DEVICE, 12}, /* the size of a cluster */
    [94] = {answer_warp_state, WARP, 820},
    [95] = {answer_zeros, WARP, 12},  /* its index */
    [96] = {answer_constant, ALL, 0}, /* the length of the last error's text */
    [100] = {answer_device_info_sizes, DEVICE},
    [101] = {answer_device_info, DEVICE},
    [103] = {answer_step, WARP, 1},
    [104] = {answer_zeros, LANE, 8}, /* both depths, and the return addresses */
    [105] = {answer_constant, ALL, CAPABILITY_SUSPEND_EVENTS},
    [108] = {answer_grid_info, DEVICE, 112},
    [109] = {answer_zeros, WARP, 12}, /* the size of a cluster */
    [110] = {answer_warp_state, WARP, 848},
    [114] = {answer_warp_state, WARP, 852},
    [115] = {answer_log, ALL},
};

uint32_t request_answer(struct backend *backend, uint32_t number, struct buffer *arguments, struct buffer *outputs) {
    enum { LARGEST_OUTPUT = 8192 };
    const struct row *row = number < COUNT(rows) && rows[number].answer ? &rows[number] : NULL;
    uint32_t place[LANE] = {0};
    for (unsigned i = 0; row && i < row->scope; i++)
        place[i] = take32(arguments);
    if (!row || place[1] >= SMS || place[2] >= WARPS || place[3] >= LANES) {
        put_zeros(outputs, LARGEST_OUTPUT);
        return row ? BAD_WARP : NOT_SUPPORTED;
    }
    struct warp *sm = backend->device->warps[place[1]];
    return row->answer(&(struct request){.backend = backend,
                                         .device = backend->device,
                                         .in = arguments,
                                         .out = outputs,
                                         .constant = row->constant,
                                         .sm = sm,
                                         .warp = &sm[place[2]],
                                         .lane = place[3]});
}
