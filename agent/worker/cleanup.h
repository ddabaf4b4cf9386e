/* What must be undone when a session ends. It is in memory that the job shares with its keeper. */
#pragma once

#include <limits.h>

#include "descendants.h"
#include "worker.h"
#include "worker/attach/backend.h"

struct cleanup {
    int our_end, server_end; /* the server's connection. Both processes hold our end, so one's death is no EOF */
    pid_t server, child;     /* the child is the program, or the board's gdb */
    bool child_debugs;
    pid_t held;       /* a target that was started for the session, and ends with it */
    bool has_service; /* the keeper is to put one back */
    char server_path[PATH_MAX];
    pid_t watchdog;               /* the process that keeps the target's watchdog waiting */
    char server_folder[PATH_MAX]; /* the server's folder in the target's TMPDIR */
    bool made_its_parent;
    char trees[2][PATH_MAX]; /* in which a root session may write: the project's, and its report's */
    uid_t heir;
    gid_t heir_group;
    struct ledger ledger;
};

/* Null, with errno set, on failure. */
struct cleanup *cleanup_new(void);
/* Notes a tree, which may be null, whose files are to be the account's afterwards. */
void cleanup_hand_over(struct cleanup *cleanup, const struct worker *worker, const char *tree);
/* Lets an attached process go unharmed, then ends every descendant. It may be called twice. */
void cleanup_run(struct cleanup *cleanup, const struct backend_fifos *fifos, const struct pastime *pastime);
