/* What Docker and Podman keep on the disk of a container, which need not be running. */
#pragma once

#include "base/strv.h"

/* Null once the container has been removed. */
char *engine_container_name(const char *id);
/* Adds the lines of Docker's own log file from before a time, in microseconds. */
void engine_log(const char *id, int64_t before, size_t most, struct strv *lines);
