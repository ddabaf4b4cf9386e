/* Moves bytes between the relay's queues and gdb, the board and the user's terminal, whenever the loop turns. It waits
 * for none of them, and always reads the board, whose kernel would drop a link that is not read. */
#pragma once

#include "cli/client/tunnel.h"
#include "relay.h"
#include "shortcuts.h"

struct outlet {
    int fd;
    struct watch watch;
};

struct pump {
    struct relay relay;
    struct shortcuts shortcuts;
    struct tunnel tunnel;
    int gdb_in;
    struct outlet gdb_out, output;
    struct watch gdb, keys;
    bool failed, gdb_gone, board_gone;
};

/* The tunnel must be open. The descriptors stay the caller's. */
void pump_start(struct pump *pump, int gdb_in, int gdb_out, int output);
/* Call after telling the relay something. */
void pump_move(void *owner);
/* Call after the tunnel has been opened again. */
void pump_receive(void *owner);
/* Whether gdb is gone, or the board is and gdb has had all that it sent. */
bool pump_is_done(const struct pump *pump);
void pump_stop(struct pump *pump);
