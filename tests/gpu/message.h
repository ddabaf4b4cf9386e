/* What the driver, inside a program, says to its device, which is a process of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The device's descriptors. Signals have a pipe of their own, because a debugger makes the program send them in the
 * middle of a call. */
enum { CALLS_FD = 0, SIGNALS_FD = 3 };

/* The driver API's own numbers. */
enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    CUDA_ERROR_INVALID_PTX = 218,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
};

struct dim {
    uint32_t x, y, z;
};

/* A call and its answer have the same form, and `length` bytes follow. */
struct call {
    enum {
        CALL_CONTEXT,
        CALL_LOAD,     /* a cubin follows; gives a module */
        CALL_FUNCTION, /* of the module in `handle`; its name follows; gives a kernel, and its struct parameters */
        CALL_LAUNCH,   /* of the kernel in `handle`; its parameters follow */
        CALL_SYNCHRONIZE,
        CALL_ALLOCATE,
        CALL_WRITE, /* at the address in `handle` */
        CALL_READ,
    } kind;
    int result;
    uint32_t thread;
    uint64_t handle, size, length;
    struct dim grid, block;
};

enum { MAX_PARAMETERS = 32, PARAMETER_BYTES = 4096 };
struct parameters {
    uint32_t count;
    uint32_t offsets[MAX_PARAMETERS], sizes[MAX_PARAMETERS];
};

struct signal {
    enum {
        SIGNAL_BEAT,   /* the program runs */
        SIGNAL_START,  /* it was started under a debugger */
        SIGNAL_ATTACH, /* a debugger has called cudbgApiAttach() */
        SIGNAL_DETACH,
    } kind;
    uint32_t thread;
    bool flags_set;     /* any of those by which the driver knows that it is being debugged */
    bool needs_cleanup; /* a detach is over only when the debugger has asked for that, and the program has run */
    uint32_t wishes;    /* the capabilities that the debugger has asked for */
    uint32_t refusal;   /* what the debugger is told when it initialises the API */
    char folder[512];   /* of the FIFOs */
};
