/* What the GPU's driver writes into the kernel's log at a fault: nvgpu of L4T 32 to 36, and the desktop driver. */
#pragma once

#include "base/strv.h"

/* A fault brings on others, so the last of these that is seen counts. */
enum fault_kind { FAULT_NONE, FAULT_OTHER, FAULT_TIMEOUT, FAULT_EXCEPTION, FAULT_ADDRESS };

struct gpu_channel {
    int id, group; /* the channels of a group belong to one process; -1 where the driver does not tell */
    int thread;
    char *name; /* the thread's, or null */
};
typedef VEC(int) id_list;
typedef VEC(struct gpu_channel) channel_list;

struct gpu_fault {
    enum fault_kind kind;
    struct strv words; /* sentences, which name no process */
    struct strv lines; /* the driver's own for those */
    id_list named, notified;
    channel_list channels;
};
void gpu_fault_free(struct gpu_fault *fault);
#define AUTO_GPU_FAULT CLEANUP(gpu_fault_free)

enum fault_kind gpu_line_kind(const char *line);
/* Takes each line of the kernel's from around the fault. */
void gpu_fault_take(struct gpu_fault *fault, const char *line);
const char *gpu_fault_summary(enum fault_kind kind);
/* The channels of the one process that the lines prove to have faulted; else none. The fault owns their names. */
channel_list gpu_fault_culprits(const struct gpu_fault *fault);
