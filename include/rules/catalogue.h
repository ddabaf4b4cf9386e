/* Every check. The ids are public; docs/checks.md has an entry for each. */
#pragma once

#include <stdbool.h>

enum area {
    AREA_BOARD,
    AREA_CONTAINER,
    AREA_GPU,
    AREA_DISPLAY,
    AREA_CUDA,
    AREA_DEBUGGER,
    AREA_SYSTEM,
    AREA_TOOLS,
    AREA_PROGRAM,
    AREA_PROOF,
    AREA_HOST
};

enum {
    ESSENTIAL = 1, /* while it is unknown, so is the verdict */
    HEADLINE = 2,  /* speaks for its area when all is well */
    ASIDE = 4,     /* often unknown, and not worth a line for that */
    PECULIAR = 8,  /* a cause only on Jetsons up to Orin */
};

struct check {
    const char *id;
    enum area area;
    unsigned flags;
    const char *symptom; /* what the user would have seen, or null */
    const char *cause;   /* what is wrong when it fails, on any board */
    const char *cure;    /* and the general cure */
    const char *command; /* may be null */
};

/* Ends with a null id. */
extern const struct check catalogue[];
/* Null for an id that this release does not know. */
const struct check *catalogue_find(const char *id);
const char *area_name(enum area area);
