/* libcuda in an attached process: the variables and functions by which a debugger turns its debug mode on and off. */
#pragma once

#include "ledger.h"

enum driver_symbol {
    DRIVER_ATTACH,
    DRIVER_DETACH,
    DRIVER_CALLS_DEBUGGER,
    DRIVER_INITIALIZED,
    DRIVER_NEEDS_CLEANUP,
    DRIVER_CAPABILITIES,
    DRIVER_SUSPENDED_DEVICES,
    DRIVER_SYMBOLS
};

struct driver {
    int memory;
    uint64_t addresses[DRIVER_SYMBOLS]; /* 0 for what it lacks */
};

bool driver_is_loaded(pid_t pid);
/* In a process without libcuda, every address is 0. */
struct driver driver_open(const struct ledger *ledger);
void driver_close(struct driver *driver);

/* A variable that it lacks reads as 0. */
uint32_t driver_get(const struct driver *driver, enum driver_symbol variable);
bool driver_clear(const struct driver *driver, enum driver_symbol variable);
