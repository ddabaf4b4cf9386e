/* What a job takes along from the board into a container. */
#pragma once

#include "probe/facts.h"
#include "view.h"

/* The account's folder for this container, which lies on the board. */
void lend_store(struct view *view, const struct container *container, uid_t account);
/* Our programs with their libraries, since the image's may be too old or missing. Gives the command for the worker. */
struct strv lend_helpers(struct view *view);
/* The board's toolkits, for their debuggers. Fills in the container's "servers" and "configured". */
void lend_debuggers(struct view *view, const char *rootfs, const struct facts *board,
                    struct container_facts *container);
