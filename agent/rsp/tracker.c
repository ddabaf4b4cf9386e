#include "rsp/tracker.h"

#include "base/text.h"

bool rsp_resumes(const struct rsp_item *item) {
    return rsp_packet(item, "vCont;") || (item->kind == RSP_PACKET && item->body[0] && strchr("cCsS", item->body[0]));
}

bool rsp_is_stop(const struct rsp_item *item) {
    return rsp_packet(item, "T") && strstr(item->body, "thread:");
}

static void note_thread(struct tracker *tracker, const char *id) {
    if (id)
        snprintf(tracker->thread, sizeof tracker->thread, "%.*s", (int)strcspn(id, ";"), id);
}

int tracker_process(const struct tracker *tracker) {
    long id = strtol(tracker->thread + (tracker->thread[0] == 'p'), NULL, 16);
    return id > 0 && id < 1 << 22 ? (int)id : 0;
}

void tracker_from_gdb(struct tracker *tracker, const struct rsp_item *item) {
    if (item->kind != RSP_PACKET)
        return;
    tracker->asked_no_acks = streq(item->body, "QStartNoAckMode");
    if (rsp_packet(item, "qSupported"))
        tracker->multiprocess = strstr(item->body, "multiprocess+");
    if (rsp_packet(item, "QNonStop:"))
        tracker->non_stop = streq(item->body, "QNonStop:1");
    if (rsp_packet(item, "vRun;"))
        tracker->exited = false;
    note_thread(tracker, rsp_packet(item, "Hg"));
    tracker->running |= rsp_resumes(item);
}

/* Only those that differ from Linux's and can end a program. */
static int linux_signal(int gdb_signal) {
    return gdb_signal == 10 ? 7 : gdb_signal == 12 ? 31 : gdb_signal == 30 ? 10 : gdb_signal == 31 ? 12 : gdb_signal;
}

void tracker_from_server(struct tracker *tracker, const struct rsp_item *item) {
    const char *stop = rsp_notice(item, "Stop:");
    if (item->kind == RSP_PACKET) {
        tracker->no_acks |= tracker->asked_no_acks && streq(item->body, "OK");
        if (item->body[0] == 'T')
            note_thread(tracker, after_prefix(strstr(item->body, "thread:"), "thread:"));
        /* Console output and a look-up of a symbol can come while the program runs. */
        if (!tracker->running || (item->body[0] == 'O' && item->body[1] != 'K') || rsp_packet(item, "qSymbol:"))
            return;
        tracker->running = false;
        stop = item->body;
    }
    if (stop && stop[0] == 'T' && stop[1])
        tracker->signal = hex_byte(stop + 1);
    if (stop && (stop[0] == 'W' || stop[0] == 'X')) {
        int number = (int)(strtoul(stop + 1, NULL, 16) & 0xff);
        tracker->exited = true;
        tracker->exit_code = stop[0] == 'W' ? number : 128 + linux_signal(number);
    }
}
