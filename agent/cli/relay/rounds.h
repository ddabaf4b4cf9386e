/* After each library gdb offers to look symbols up, and the server asks for the same twenty, a round trip each.
 *
 * A real round takes one trip: we ask gdb for every name that the server has ever wanted, and the worker answers from
 * that table. A name that is not in it comes back to gdb as usual. Nothing is guessed.
 *
 * A round is left out only at a fixed point: the last two real rounds had the same questions and answers, gdb has
 * sent nothing since that could change the server, and it has just given those answers once more. */
#pragma once

#include "ends.h"
#include "rsp/symbols.h"

struct rounds {
    /* In the middle two we question gdb: for the last round's names, and for all that are known. */
    enum { ROUND_NONE, ROUND_COMPARING, ROUND_PREPARING, ROUND_REAL } state;
    char *file;        /* keeps `known` between runs */
    struct strv known; /* all that this board's server has ever asked for */
    struct strv asked; /* in this round, as the worker says */
    struct symbols answers, last;
    size_t next;   /* among the names to question gdb for */
    bool gdb_owes; /* an answer. Before it, gdb may read memory, on processors with function descriptors */
    bool settled;  /* a round with the last one's answers would teach the server nothing */
};

/* Takes the file's path. */
void rounds_open(struct rounds *rounds, char *file);
void rounds_free(struct rounds *rounds);
/* Takes a packet, and is false when it is to be passed on. */
bool rounds_from_gdb(struct rounds *rounds, struct ends *ends, const struct rsp_item *item);
/* Sees a packet that is passed on. */
void rounds_from_board(struct rounds *rounds, const struct rsp_item *item);
