/* The worker's part in the relay's shortcuts. */
#pragma once

#include "rsp/tracker.h"

struct ahead {
    bool wanted;
    bool owed, waiting; /* the server has not answered the last packet; and the next must wait for that */
    char *ranges;       /* as the relay knows them */
    /* For a long answer of the GPU's, which gdb fetches piece by piece. */
    size_t offset;
    bool verified; /* gdb has once asked for just the piece that we would have */
    bool ends_in_nul; /* as the requests of cuda-gdb 12 do */
    bool fetching;
};

/* True for a request that we have already made in gdb's place. */
bool ahead_from_gdb(struct ahead *ahead, const struct rsp_item *item);
/* Takes a packet on its way to the relay. It may add a notice to go before it, and a request. */
void ahead_from_server(struct ahead *ahead, const struct tracker *tracker, const struct rsp_item *item,
                       struct buffer *to_relay, struct buffer *to_server);
