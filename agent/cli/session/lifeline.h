/* What a session on the host does about its link: it connects again after a loss, and has the board told if this
 * command dies, since the board would take that for such a loss and wait. */
#pragma once

#include "cli/client/tunnel.h"
#include "cli/stdio/terminal.h"

/* Our first argument in the process that does so. The board's name and the session's id follow. */
#define HANG_UP_COMMAND "--hang-up"

struct lifeline {
    const char *board, *id;
    bool of_gdb;
    unsigned seconds; /* for which the board waits */
    bool speaks;
    int64_t lost_at; /* 0 while the link is up */
    int guard;       /* 0 without one */
    struct watch idle;
};

/* Starts the process that waits for our end. */
void lifeline_guard(void *lifeline);
/* It does nothing if the session is known to be over. */
void lifeline_release(struct lifeline *lifeline, bool is_over);
int lifeline_hang_up(const char *board, const char *id);

/* Opens the stream of a session that exists. Returns as tunnel_open() does. */
json_t *lifeline_connect(const struct lifeline *lifeline, struct tunnel *tunnel, struct client *client, char **error);
/* Tries once, within seconds, to open a tunnel that was lost. It may be over afterwards. The terminal, which may be
 * null, is one that is raw. */
void lifeline_mend(struct lifeline *lifeline, struct tunnel *tunnel, struct client *client,
                   struct own_terminal *terminal);
