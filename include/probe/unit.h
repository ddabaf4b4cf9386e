/* The systemd service that a process belongs to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/json.h"

/* The innermost service in the path of its cgroup, or null. */
char *unit_of(pid_t pid);
char *cgroup_service(const char *cgroup);

/* The properties that are named between commas, as NAME=VALUE. None if systemd does not answer. */
struct strv unit_show(const char *name, const char *properties);
/* A time as systemd writes or reads it, such as "1min 30s". Infinity gives 0. */
uint64_t unit_microseconds(const char *span);

struct unit_state {
    pid_t main; /* 0 if systemd does not tell, as of a user's own service */
    bool has_watchdog;
};
struct unit_state unit_ask(pid_t pid);
/* Its "name", "state" and "result"; JSON's null if systemd has no unit of that name. */
json_t *unit_describe(const char *name);
