/* What it takes to mend an attached process whose server has died. The process must be stopped, and have no tracer. */
#pragma once

#include "base/scratch.h"
#include "ledger.h"

/* Switches off hardware breakpoints and watchpoints, if the ledger has any. The kernel keeps them in each thread. */
void rescue_debug_registers(const struct ledger *ledger);

/* Another server, which is told nothing of the GPU. */
struct rescuer {
    pid_t pid;
    int fd;
    struct scratch scratch;
};
/* The path may be null. */
bool rescuer_start(struct rescuer *rescuer, const char *path, pid_t target);
void rescuer_stop(struct rescuer *rescuer);
