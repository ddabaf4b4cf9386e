/* Our own input and output, as a child on the board is to have them. */
#pragma once

#include <termios.h>

#include "base/json.h"

struct own_terminal {
    bool whole; /* input and output are both a terminal, so the board's does the echoing and editing */
    bool is_raw;
    struct termios saved;
};

/* Says in a request which descriptors are terminals. A debugger's output is one in any case, unless it speaks MI, so
 * that its program's printf() shows at a breakpoint. */
void terminal_describe(struct own_terminal *terminal, bool takes_input, bool of_debugger, json_t *request);
/* Does nothing unless it is whole. */
void terminal_set_raw(struct own_terminal *terminal, bool raw);
/* "ROWS COLUMNS". */
char *terminal_size(void);
