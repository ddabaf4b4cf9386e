/* Calls of functions in an attached process: those that gdb left unfinished, and our own. */
#pragma once

#include "talk.h"

/* Has a thread call a function with no arguments. `returns_to` is code that no thread runs. */
void call_begin(struct talk *talk, uint64_t function, uint64_t returns_to);
/* Lets the call, if there is one, run for a moment. True while there is more of it. */
bool call_advance(struct talk *talk);
/* Gives the thread back its registers, whether or not the function has returned. */
void call_end(struct talk *talk);
