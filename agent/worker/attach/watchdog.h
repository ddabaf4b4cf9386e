/* A process at a breakpoint gives its watchdog no sign of life. For systemd's we give those in its name, which takes
 * root. Nothing of the unit is changed, so the watchdog is back however the session ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct watchdog {
    pid_t watched; /* the service's main process; 0 with no watchdog */
    char socket[64];
    int64_t interval_ms;
};

/* systemd is asked too, since a process can overwrite its variables. */
struct watchdog watchdog_find(pid_t pid);
/* Whether it has a hardware watchdog open, which would reset the board. */
bool watchdog_is_hardware(pid_t pid);
/* Starts a child that gives the signs while the process is traced. Returns its pid, which is also its group's; 0 with
 * no watchdog; or -1. */
pid_t watchdog_hold(const struct watchdog *watchdog, pid_t pid);
