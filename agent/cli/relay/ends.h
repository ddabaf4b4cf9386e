/* The relay's two conversations, as queues of bytes. Its parts work on these alone, and never wait. */
#pragma once

#include "rsp/tracker.h"

struct ends {
    struct rsp_reader from_gdb, from_board;
    struct buffer to_gdb, to_board;
    struct tracker tracker;
};
