/* The GPU's device nodes. */
#pragma once

#include "probe/board.h"
#include "probe/permissions.h"

struct gpu_node {
    struct path_facts file; /* anything but a character device counts as missing */
    unsigned wanted;        /* R_OK, with or without W_OK */
    bool debug;             /* the debugger needs it; CUDA needs the others */
    bool driverless;        /* its major number is 0, and so it counts as missing */
    int refusal;            /* in a container, the kernel's negative errno for this process, or 0 */
};

struct gpu_facts {
    enum gpu_layout {
        GPU_NONE,
        GPU_NVHOST, /* /dev/nvhost-*, up to R32 */
        GPU_NVGPU,  /* /dev/nvgpu/igpu0, from R34 */
        GPU_PCI,    /* /dev/nvidia*: Thor and desktop cards, whose debug node is not known */
    } layout;
    bool asleep; /* not powered on yet, so most nodes are still to come */
    /* Signs that it has not come on because it failed to. */
    char *firmware_folder; /* one that the kernel was told to load it from, and that is missing */
    char *failure;         /* the driver's line in the kernel's log */
    int error;             /* a negative errno when /dev itself cannot be searched */
    VEC(struct gpu_node) nodes;
};

struct gpu_facts gpu_probe(const char *rootfs, const struct board_facts *board);
void gpu_free(struct gpu_facts *gpu);
/* Null when the layout has none. */
const struct gpu_node *gpu_debug_node(const struct gpu_facts *gpu);
