/* libcuda in an attached process: the variables and functions by which a debugger turns its debug mode on and off. */
#pragma once

#include "ledger.h"

struct driver {
    int memory;
    uint64_t addresses[DRIVER_SYMBOLS]; /* 0 for what it lacks */
};

bool driver_is_loaded(pid_t pid);
/* Whether it is loaded, and its file is no longer the one that was. A debugger would then find wrong addresses there.
 */
bool driver_is_replaced(pid_t pid);
/* Puts its addresses into the ledger, where they outlast an upgrade of its file. */
void driver_locate(struct ledger *ledger);
/* When a process loads libcuda, the server sets its variables. But it leaves out the flag that has the driver call the
 * debugger, unless it has started that process itself. This sets the flag. False until the server has done its part. */
bool driver_finish_start(pid_t pid);
/* In a process without libcuda, every address is 0. */
struct driver driver_open(struct ledger *ledger);
void driver_close(struct driver *driver);

/* A variable that it lacks reads as 0. */
uint32_t driver_get(const struct driver *driver, enum driver_symbol variable);
bool driver_clear(const struct driver *driver, enum driver_symbol variable);
