#include "mask.h"

#include "base/text.h"
#include "rsp/cuda.h"
#include "rsp/registers.h"

/* "cudbg", with which all of the interface's names start. */
#define PREFIX_IN_HEX "6375646267"

static bool is_at(const struct ledger *ledger, enum driver_symbol symbol, uint64_t address) {
    return address && address == ledger->driver[symbol];
}

void mask_from_gdb(const struct ledger *ledger, const struct rsp_item *item, struct ruling *ruling) {
    char *end = NULL;
    uint64_t address = rsp_packet(item, "m") ? strtoull(item->body + 1, &end, 16) : 0;
    /* With no session gdb does not attach to the GPU, and with nothing to clean up it does not wait for it. An earlier
     * debugger may have left either set. */
    if ((is_at(ledger, DRIVER_SESSION, address) || is_at(ledger, DRIVER_NEEDS_CLEANUP, address)) &&
        (streq(end, ",1") || streq(end, ",4")))
        ruling->answer = xstrdup(streq(end, ",1") ? "00" : "00000000");
    /* It calls this at each detach, attached to the GPU or not. */
    if (rsp_packet(item, "G") && is_at(ledger, DRIVER_DETACH, registers_pc(item->body + 1))) {
        ruling->rewritten = xstrdup(item->body);
        registers_skip_call(ruling->rewritten + 1, ledger_peek(ledger, registers_stack(item->body + 1)));
    }
}

struct ruling mask_from_server(const struct ledger *ledger, const struct rsp_item *item) {
    if (rsp_packet(item, "qSymbol:" PREFIX_IN_HEX))
        return (struct ruling){.answer = xformat("qSymbol::%s", rsp_packet(item, "qSymbol:"))};
    /* Where we cannot find its addresses, gdb must not find the library. */
    if (!ledger->driver[DRIVER_DETACH] && rsp_lists_driver(item))
        return (struct ruling){.rewritten = SWAPPED(item->body, "/libcuda.so", "/libcuda.no")};
    return (struct ruling){0};
}
