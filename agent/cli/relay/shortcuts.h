/* Saves round trips, between the rest of the relay and the link. While the whole program is stopped it answers repeats,
 * sends the reads that gdb is about to make along with its first request, and does not wait for an answer that is sure
 * to be OK. Every packet that changes anything still reaches the server, once, and in gdb's order. */
#pragma once

#include "base/json.h"
#include "ends.h"
#include "rsp/ranges.h"

struct answer {
    char *request, *text;
    struct buffer raw;
};

/* A request of ours that is on its way. */
struct own_request {
    char *request;
    bool answered; /* gdb has had its OK */
    unsigned era;
};

struct shortcuts {
    bool enabled;
    struct rsp_reader from_link, from_relay;
    struct buffer to_link;
    struct tracker tracker;

    struct ranges ranges; /* of the process that stopped */
    int process;
    unsigned stops;
    unsigned era;      /* goes up whenever the answers are dropped */
    bool fresh;        /* nothing was sent ahead for this stop yet */
    bool deciding;     /* gdb has not yet shown this stop to its user */
    char *pending;     /* gdb's request that is on its way */
    json_t *confirmed; /* the requests that have been answered OK */
    json_t *used;      /* by request, the stop at which gdb last needed it */
    VEC(struct answer) answers;
    VEC(struct own_request) own_requests;
};

/* Takes what the relay has for the board. True if the relay now has more to read. */
bool shortcuts_send(struct shortcuts *shortcuts, struct ends *ends);
/* Gives the relay what has come for it. */
void shortcuts_receive(struct shortcuts *shortcuts, struct ends *ends);
void shortcuts_free(struct shortcuts *shortcuts);
