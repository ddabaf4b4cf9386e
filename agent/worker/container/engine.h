/* Running containers, as Docker and Podman describe them. This is for root, on the board. */
#pragma once

#include "base/json.h"
#include "probe/account.h"
#include "probe/container.h"

struct container {
    struct container_facts facts;
    int folder; /* its first process's in /proc, which no later process with its pid inherits */
    char *config_path;
    json_t *config; /* what the engine gave its runtime, in the form of the OCI's runtime specification */
};
#define CONTAINER_NONE \
    { .folder = -1 }

/* By name or id. The account's own Podman is asked last. Returns null, or why there is none to enter. */
char *container_find(const char *name, const struct account *account, struct container *container);
/* Of one that an engine knows, running or not; else null. */
char *container_id(const char *name, const struct account *account);
/* False when no engine knows the process. */
bool container_find_by_process(pid_t pid, const struct account *account, struct container *container);
void container_free(struct container *container);

/* Reads an engine's answer to `inspect`, all but the folder and the config. Returns as container_find() does. */
char *container_read(const json_t *answer, struct container *container);

bool container_runs(const struct container *container);
/* The board's pid of the process that has this pid in the container, or else on the board; 0 if it has neither. */
pid_t container_process(const struct container *container, pid_t pid);
