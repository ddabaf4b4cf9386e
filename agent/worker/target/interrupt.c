#include "interrupt.h"

#include <signal.h>

#include "base/text.h"
#include "rsp/cuda.h"

bool interrupt_from_gdb(struct interrupt *interrupt, const struct ledger *ledger, const struct rsp_item *item,
                        struct buffer *to_gdb, struct buffer *to_server, int *signal) {
    /* While gdb steps, the process is stopped most of the time; while it steps a kernel, all of the time. */
    interrupt->wanted |= item->kind == RSP_INTERRUPT;
    *signal = 0;
    if (rsp_packet(item, "QProgramSignals:")) {
        /* At a detach the server delivers the last stop's signal, if this list has it. Ours must never arrive. */
        AUTO_FREE char *list = SWAPPED(item->body, ";11;", ";");
        rsp_add_packet(to_server, "%s", list);
        return true;
    }
    if (rsp_packet(item, "G") || rsp_packet(item, "D")) {
        /* It came too late: gdb has gone on to a call, during which it would deliver a SIGINT, or to its detach. */
        *signal = interrupt->sent ? SIGCONT : 0;
        *interrupt = (struct interrupt){0};
    } else if (interrupt->wanted && !interrupt->sent && (ledger->tracker.running || rsp_resumes(item))) {
        interrupt->sent = true;
        *signal = SIGSTOP;
    } else if (interrupt->wanted && cuda_asks_for_interrupt(item, ledger->initialize)) {
        interrupt->wanted = false;
        buffer_add_text(to_gdb, ledger->tracker.no_acks ? "" : "+");
        rsp_add_packet(to_gdb, "01");
        return true;
    }
    return item->kind == RSP_INTERRUPT;
}

bool interrupt_from_server(struct interrupt *interrupt, const struct rsp_item *item, struct buffer *to_gdb) {
    const char *stop = interrupt->sent ? rsp_packet(item, "T11") : NULL;
    if (!stop)
        return false;
    *interrupt = (struct interrupt){0};
    rsp_add_packet(to_gdb, "T%02x%s", GDB_SIGINT, stop);
    return true;
}
