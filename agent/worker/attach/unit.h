/* The systemd service that a process belongs to. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/json.h"

/* The innermost service in the path of its cgroup, or null. */
char *unit_of(pid_t pid);

struct unit_state {
    pid_t main; /* 0 if systemd does not tell, as of a user's own service */
    bool has_watchdog;
};
struct unit_state unit_ask(pid_t pid);
/* Its "name", "state" and "result"; JSON's null if systemd has no unit of that name. */
json_t *unit_describe(const char *name);
