/* What a job sees in a container: a private copy of its mounts, with ours below DOOR. The container's own processes see
 * nothing of that, and nothing is written to the image. */
#pragma once

#include "engine.h"
#include "graft.h"

struct view {
    VEC(struct graft) grafts;
    char *fault; /* the first */
    bool beside; /* LENT_FOLDER is to serve as the job's root */
    int mounts;  /* the namespace, once it is made */
};
#define VIEW_NONE \
    { .mounts = -1 }

/* Will show a path of the board read-only, at `as` below LENT_FOLDER. What is shown already is passed over. */
void view_lend(struct view *view, const char *source, const char *as);
/* Will show a folder of the board as STORE_FOLDER. */
void view_add_store(struct view *view, const char *source);
/* False, with a fault, when it failed. We stay where we are. */
bool view_make(struct view *view, const struct container *container);
/* Kills every process that has the view, which only a job and its descendants do. */
void view_clear(const struct view *view);
void view_free(struct view *view);
