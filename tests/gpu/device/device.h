/* The simulated GPU's state. It runs one grid at a time, and computes nothing: a warp walks through its kernel's
 * instructions, takes a backward branch LOOP_TURNS times and no other, and faults at a store if the kernel's first
 * parameter is null. Registers hold made-up values. */
#pragma once

#include "module.h"

enum { SMS = 8, WARPS = 48, LANES = 32, REGISTERS = 255, PREDICATES = 7, UNIFORM_REGISTERS = 63 };
enum { INSTRUCTION_BYTES = 16, LOOP_TURNS = 100000, CONTEXT_ID = 0xc0de };

struct warp {
    bool valid, broken, faulted;
    struct dim block;
    uint32_t first_thread, lanes; /* the first's number within the block; a mask */
    uint64_t pc;
    unsigned turns;
    uint32_t (*registers)[REGISTERS]; /* for each lane, once they were asked for */
};

struct grid {
    uint64_t id; /* counts the launches */
    uint64_t module, entry;
    uint32_t thread; /* that launched it */
    struct dim size, block;
    char parameters[PARAMETER_BYTES];
};

/* The memory that is not global is one store, which all threads share. */
enum memory { MEMORY_GLOBAL, MEMORY_CODE, MEMORY_PARAMETERS, MEMORY_PRIVATE };

struct device {
    VEC(struct module) modules; /* a module's id is its index plus 1 */
    VEC(uint64_t) breakpoints;
    struct grid grid;
    struct warp warps[SMS][WARPS];
    struct buffer heap;
    bool suspended, passes_breakpoints;
    unsigned long finished; /* grids */
    unsigned long steps;    /* that a debugger has asked for */
};

uint64_t device_load(struct device *device, const char *cubin, size_t size);
/* Null for an id that no module has. */
const struct module *device_module(const struct device *device, uint64_t id);
uint64_t device_allocate(struct device *device, size_t size);
/* Null when there is no such memory. */
char *device_memory(struct device *device, enum memory memory, uint64_t address, size_t size);

/* Blocks for which the SMs have no room count as done. */
void device_launch(struct device *device, const struct call *call, const char *parameters);
bool device_is_busy(const struct device *device);
bool device_has_faulted(const struct device *device);
/* Runs the grid, unless the device is suspended. True when a breakpoint or a fault has just suspended it. */
bool device_run(struct device *device);
/* One instruction, whether or not it has a breakpoint. */
void device_step(struct device *device, struct warp *warp);
/* Until that address, a breakpoint, a fault or the warp's end. */
void device_run_warp(struct device *device, struct warp *warp, uint64_t until);

/* The breakpoints are a set: gdb sets each again at every module's load, and unsets it once. */
void device_set_breakpoint(struct device *device, uint64_t address, bool set);
uint32_t *warp_registers(struct warp *warp, uint32_t lane);
struct dim device_thread_index(const struct device *device, const struct warp *warp, uint32_t lane);
