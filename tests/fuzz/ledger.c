/* Packets of gdb and of the server by turns, through all that watches an attach. The target is this process. */
#include <unistd.h>

#include "fuzz.h"
#include "rsp/ranges.h"
#include "worker/attach/interrupt.h"
#include "worker/attach/mask.h"

static void from_gdb(struct ledger *ledger, struct gate *gate, const struct rsp_item *item, struct buffer *out) {
    CLEANUP(ruling_free) struct ruling ruling = gate_rule(gate, ledger, item);
    if (ruling.refusal || ruling.answer || ruling.rewritten || ruling.detaches)
        return;
    free(ledger_unwind_crash(ledger, item, out));
    mask_from_gdb(ledger, item, &ruling);
    ledger_from_gdb(ledger, item, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE struct ledger *ledger = xzalloc(sizeof *ledger);
    CLEANUP(rsp_reader_free) struct rsp_reader reader = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct gate gate = {.admitted = getpid()};
    struct interrupt interrupt = {0};
    struct ranges ranges = {0};
    struct rsp_item item;
    int signal = 0;
    ledger->target = getpid();
    ledger->native = true;
    buffer_add(&reader.in, data, size);
    for (bool of_gdb = true; ledger->target && rsp_take(&reader, &item); of_gdb = !of_gdb) {
        if (of_gdb && !interrupt_from_gdb(&interrupt, ledger, &item, &out, &signal)) {
            from_gdb(ledger, &gate, &item, &out);
        } else if (!of_gdb) {
            CLEANUP(ruling_free) struct ruling ruling = mask_from_server(ledger, &item);
            if (ledger_from_server(ledger, &item))
                interrupt_from_server(&interrupt, ledger, &item, &out);
            ledger_park_calls(ledger, &out);
            ranges_parse(&ranges, item.body);
        }
        require((!ledger->target || ledger->target == getpid()) && ledger->breakpoint_count <= MAX_BREAKPOINTS);
    }
    free(gate.passed_signals);
    free(ranges.items);
    return 0;
}
