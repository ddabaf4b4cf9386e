/* Keeps a core about as small as the kernel's. gdb writes out every page of a mapping, also the gigabytes that libcuda
 * only reserves, but it passes over what /proc/PID/smaps marks as not to be dumped. So it is shown a list in which the
 * untouched stretches have that mark. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "rsp/ranges.h"

struct core_plan {
    struct buffer mappings;  /* in the form of smaps */
    VEC(struct range) zeros; /* the readable stretches that are left out */
    uint64_t size;           /* of the core, at most */
};

struct core_plan core_plan_make(pid_t pid);
bool core_plan_fits(const struct core_plan *plan, const char *core);
/* Puts the list where the board's gdb will find it. 0 or a negative errno. */
int core_plan_offer(const struct core_plan *plan, pid_t pid);
/* Closes the core that gdb wrote to others, and has those stretches read as zeros, as they do in the kernel's. */
void core_plan_finish(const struct core_plan *plan, const char *core);
void core_plan_free(struct core_plan *plan);
