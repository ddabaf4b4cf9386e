#include "interrupt.h"

#include <signal.h>

#include "base/text.h"
#include "rsp/cuda.h"

bool interrupt_is_asked(const struct rsp_item *item) {
    return item->kind == RSP_INTERRUPT || rsp_packet(item, "vCtrlC");
}

char *interrupt_edit_signals(const struct rsp_item *item) {
    bool is_list = rsp_packet(item, "QPassSignals:") || rsp_packet(item, "QProgramSignals:");
    return is_list ? SWAPPED(item->body, ";11;", ";", ":11;", ":") : NULL;
}

bool interrupt_from_gdb(struct interrupt *interrupt, const struct ledger *ledger, const struct rsp_item *item,
                        struct buffer *to_gdb, int *signal) {
    /* While gdb steps, the process is stopped most of the time; while it steps a kernel, all of the time. */
    bool asked = interrupt_is_asked(item);
    interrupt->wanted |= asked;
    if (asked && item->kind == RSP_PACKET) {
        buffer_add_text(to_gdb, ledger->tracker.no_acks ? "" : "+");
        rsp_add_packet(to_gdb, "OK");
    }
    *signal = 0;
    if ((rsp_packet(item, "G") && !ledger->tracker.non_stop) || rsp_packet(item, "D")) {
        /* It came too late: gdb has gone on to a call, during which it would deliver a SIGINT, or to its detach. */
        *signal = interrupt->sent ? SIGCONT : 0;
        *interrupt = (struct interrupt){0};
    } else if (interrupt->wanted && !interrupt->sent &&
               (ledger->tracker.running || ledger->tracker.non_stop || rsp_resumes(item))) {
        interrupt->sent = true;
        *signal = SIGSTOP;
    } else if (interrupt->wanted && cuda_asks_for_interrupt(item, ledger->initialize)) {
        interrupt->wanted = false;
        buffer_add_text(to_gdb, ledger->tracker.no_acks ? "" : "+");
        rsp_add_packet(to_gdb, "01");
        return true;
    }
    return asked;
}

/* While cuda-gdb calls the driver to attach or detach, it does not stop at a SIGINT, but delivers it. */
static int signal_that_stops_gdb(const struct ledger *ledger) {
    for (const struct function_call *call = ledger->calls; call < ledger->calls + MAX_CALLS; call++)
        if (call->phase == CALL_RUNNING &&
            (call->pc == ledger->driver[DRIVER_ATTACH] || call->pc == ledger->driver[DRIVER_DETACH]))
            return GDB_SIGTRAP;
    return GDB_SIGINT;
}

bool interrupt_from_server(struct interrupt *interrupt, const struct ledger *ledger, const struct rsp_item *item,
                           struct buffer *to_gdb) {
    const char *notice = rsp_notice(item, "Stop:T11");
    const char *stop = notice ? notice : rsp_packet(item, "T11");
    if (!stop || !interrupt->sent)
        return false;
    *interrupt = (struct interrupt){0};
    (notice ? rsp_add_notice : rsp_add_packet)(to_gdb, "%sT%02x%s", notice ? "Stop:" : "",
                                               signal_that_stops_gdb(ledger), stop);
    return true;
}
