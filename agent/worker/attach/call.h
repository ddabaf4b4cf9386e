/* Calls of functions in an attached process: those that gdb left unfinished, and our own. */
#pragma once

#include "talk.h"

/* Has a thread call a function with no arguments. `returns_to` is code that no thread runs. No other call may be open.
 */
void call_begin(struct talk *talk, uint64_t function, uint64_t returns_to);
/* Ends the calls that are over or have crashed, and lets the others run for a moment. True while any is left. */
bool calls_advance(struct talk *talk);
/* Gives each thread back its registers, whether or not its function has returned. */
void calls_end(struct talk *talk);
