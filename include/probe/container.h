/* What a job that has entered a container knows beside what it finds there. */
#pragma once

#include "base/json.h"
#include "probe/board.h"
#include "probe/system.h"

struct container_facts {
    const char *name, *id, *image;
    const char *tmpdir; /* its processes' TMPDIR, or null */
    bool podman;
    bool nvidia_runtime, asks_for_gpu; /* the second is by NVIDIA_VISIBLE_DEVICES */
    bool own_ids;                      /* it has a user namespace */
    /* The job needs more rights than the container has, so it stays among the lent files and starts nothing of the
     * image's. Then this is the rootfs of the container's files; else null. */
    const char *seen_at;
    bool may_trace, may_profile, has_shell;
    /* The board's own report. It also has the lent "servers" and the "configured" one, the "groups" that the
     * container's user would need for CUDA's nodes and for the debugger's, and some facts by their own names. */
    const json_t *board;
};

/* From inside, with the JSON of a FRAME_CONTAINER, which must outlive the facts. */
struct container_facts container_probe(const json_t *about, const char *seen_at);
/* From an engine's answer. */
const char *container_name(const json_t *answer);
/* These give what the board showed from outside, in place of what a container hides. */
struct board_facts container_board(const struct container_facts *container);
void container_mend_system(const struct container_facts *container, struct system_facts *system);
/* Of the lent servers: that of this release, else the newest. Null when there is none. */
const json_t *container_lender(const struct container_facts *container, struct version release);
