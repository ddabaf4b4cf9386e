/* Finds a paired board that no longer answers at its address. */
#pragma once

#include "board.h"

/* Tries the address at which it was paired, its .local name and the USB address, all at once. It only shakes hands, so
 * none of them gets the token. If one has the pinned key, that becomes the board's address, also in its file. */
bool board_search(struct board *board);
