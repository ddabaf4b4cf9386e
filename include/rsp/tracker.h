/* Follows a conversation between gdb and its server. Plain data, so that it can live in shared memory. */
#pragma once

#include "rsp/packet.h"

struct tracker {
    bool no_acks, multiprocess, non_stop;
    bool asked_no_acks;
    bool running; /* gdb has resumed the program and waits for its stop */
    bool exited;
    int exit_code; /* 128 plus the signal, if one ended it */
};

void tracker_from_gdb(struct tracker *tracker, const struct rsp_item *item);
void tracker_from_server(struct tracker *tracker, const struct rsp_item *item);
