/* What a job sees in a container: a private copy of its mounts, with ours below DOOR. The container's own processes see
 * nothing of that, and nothing is written to the image. */
#pragma once

#include "engine.h"
#include "graft.h"
#include "wire/container.h"

struct view {
    VEC(struct graft) grafts;
    const struct container *container;
    bool beside; /* LENT_FOLDER is to serve as the job's root */
    int mounts;  /* the namespace, once it is made */
};

/* Will show a path of the board at `target`, unless that is shown already. These two deny the job if they fail. */
void view_add(struct view *view, const char *source, const char *target, bool writable);
/* We stay where we are. */
void view_make(struct view *view);
/* Kills every process that has the view, which only a job and its descendants do. */
void view_clear(const struct view *view);
