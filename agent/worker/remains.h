/* What must be undone when a session ends. It is in memory that the job shares with its keeper. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "rsp/tracker.h"

enum { MAX_BREAKPOINTS = 16384 };

struct breakpoint {
    uint64_t address;
    unsigned type, kind; /* as in a Z packet */
    bool lifted;
    bool saved;
    unsigned char original[4];
};

struct remains {
    int our_end, server_end; /* the server's connection. Both processes hold our end, so one's death is no EOF */
    pid_t server;
    pid_t target; /* an attached process that the server holds, or 0 */
    struct tracker tracker;
    char litter[PATH_MAX]; /* the server's folder in the target's TMPDIR */
    bool own_litter_parent;
    size_t breakpoint_count;
    struct breakpoint breakpoints[MAX_BREAKPOINTS];
};

/* Null, with errno set, on failure. */
struct remains *remains_new(void);
/* Call with each packet before it goes to the server. False when a breakpoint could not be noted, and must not go. */
bool remains_note(struct remains *remains, const struct rsp_item *item);
/* Lets an attached process go unharmed, then ends every descendant. It may be called twice. */
void remains_clear(struct remains *remains);
