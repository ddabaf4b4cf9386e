/* The program's pseudo-terminal. With one, printf flushes each line, so the output is there at a breakpoint. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct terminal {
    int master, slave; /* we hold the slave too, so that the terminal lasts from one run to the next */
    char path[64];
};

#define NO_TERMINAL \
    { -1, -1, "" }

/* One that is `whole` echoes and edits, for a host whose own terminal is raw. Returns 0 or a negative errno. */
int terminal_open(struct terminal *terminal, bool whole);
/* Types a line; an empty one is the end of input. */
void terminal_type(const struct terminal *terminal, const struct buffer *line);
/* Whether a child of this process is waiting in read() on its standard input. */
bool terminal_has_reader(pid_t parent);
