/* Notices the programs that a debugged launcher starts, since the debugger does not follow them. */
#pragma once

#include "link.h"

/* Adds a part to the loop, which keeps the link's advice up to date. */
void children_watch(struct server_link *link);
