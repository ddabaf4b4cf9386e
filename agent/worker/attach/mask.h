/* Hides libcuda's debugger interface for a session of CPU code alone. cuda-gdb has no switch for that: wherever it
 * finds the driver's symbols, it calls into the driver, and the server sets the driver's flags. The library itself
 * stays in sight, so that a backtrace leads through it. */
#pragma once

#include "gate.h"

/* May replace the ruling on a packet that would otherwise go to the server. */
void mask_from_gdb(const struct ledger *ledger, const struct rsp_item *item, struct ruling *ruling);
/* Here an answer is for the server, and what is rewritten for gdb. The ledger must know the driver's addresses by now.
 */
struct ruling mask_from_server(const struct ledger *ledger, const struct rsp_item *item);
