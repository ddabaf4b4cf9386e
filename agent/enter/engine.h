/* Running containers, as Docker and Podman describe them. */
#pragma once

#include "base/json.h"
#include "wire/grant.h"

struct container {
    json_t *answer; /* the engine's, which owns the texts */
    json_t *config; /* what the engine gave its runtime, in the form of the OCI's runtime specification */
    const char *name, *id, *config_path;
    pid_t init;
    int folder;   /* that process's in /proc, which no later process with its pid inherits */
    bool own_ids; /* it has a user namespace */
};

/* By name or id. The account's own Podman is asked last. Returns null, or why there is none to enter; the id is then
 * set if an engine knows one that is not running. */
char *container_find(const char *name, const struct grant *grant, struct container *container);
/* False when no engine knows the process. */
bool container_find_by_process(pid_t pid, const struct grant *grant, struct container *container);
/* Reads an engine's answer to `inspect`, all but the folder and the config. Returns as container_find() does. */
char *container_read(json_t *answer, struct container *container);
/* The board's pid of the process that has this pid in the container, or else on the board; 0 if it has neither. */
pid_t container_process(const struct container *container, pid_t pid);
