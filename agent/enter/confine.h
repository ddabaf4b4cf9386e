/* Turns root on the board into one of a container's processes. Whatever cannot be taken on is a failure. */
#pragma once

#include "probe/process.h"
#include "view.h"

struct confinement {
    const struct container *container;
    struct process model; /* of the container; we get its ids and capabilities */
    uint64_t more;        /* capabilities beyond those */
};

/* Whether a process that is so confined could trace this one. It is tried, in a child. */
bool confine_allows_tracing(const struct confinement *how, pid_t pid);
/* For good. Only our children are among the container's pids. Returns null, or else what failed, with errno set. */
const char *confine(const struct confinement *how, const struct view *view, struct entry_plan *plan);
