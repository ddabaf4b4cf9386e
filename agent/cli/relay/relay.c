#include "relay.h"

#include "base/text.h"
#include "loop/channel.h"

static void take_notice(struct relay *relay, const char *notice) {
    const char *output = after_prefix(notice, "output:");
    if (output)
        hex_decode(&relay->output, output);
    else if (streq(notice, "reading"))
        relay->program_reads = relay->interactive && relay->ends.tracker.running;
    else if (after_prefix(notice, "located:"))
        libraries_locate(&relay->libraries, after_prefix(notice, "located:"));
    else if (after_prefix(notice, "asked:") && !relay->rounds.asked.count)
        strv_split(&relay->rounds.asked, after_prefix(notice, "asked:"), ",");
}

/* Both links are reliable, so while the protocol still wants acknowledgements the relay gives them itself; that lets it
 * add packets and answer others. True for a packet that the relay may act on. */
static bool acknowledge(const struct relay *relay, const struct rsp_item *item, struct buffer *to_sender) {
    bool taken = !relay->passive && item->kind == RSP_PACKET;
    if (taken && !relay->ends.tracker.no_acks)
        buffer_add_char(to_sender, '+');
    return taken;
}

static void from_gdb(struct relay *relay, const struct rsp_item *item) {
    struct ends *ends = &relay->ends;
    bool taken = acknowledge(relay, item, &ends->to_gdb);
    if (taken && (rounds_from_gdb(&relay->rounds, ends, item) || libraries_from_gdb(&relay->libraries, ends, item)))
        return;
    /* Even a passive relay sends the new build before another run. */
    if (rsp_packet(item, "vRun;") && (taken || ends->tracker.no_acks)) {
        relay->next_run = xstrdup(item->body);
    } else if (relay->passive || item->kind != RSP_ACK) {
        tracker_from_gdb(&ends->tracker, item);
        buffer_add(&ends->to_board, item->raw, item->raw_length);
    }
}

static bool hold_exec(struct relay *relay, const struct rsp_item *item) {
    const char *stop = rsp_packet(item, "T05exec:") ? rsp_packet(item, "T05exec:") : rsp_notice(item, "Stop:T05exec:");
    AUTO_FREE char *hex = stop && !relay->passive ? xstrndup(stop, strcspn(stop, ";")) : NULL;
    AUTO_BUFFER struct buffer path = {0};
    if (!hex || !hex_decode(&path, hex) || !after_prefix(path.data, "/"))
        return false;
    relay->exec_path = xstrdup(path.data);
    relay->exec_stop = xstrdup(item->body);
    strv_free(&relay->libraries.loaded);
    return true;
}

void relay_report_exec(struct relay *relay, bool fetched) {
    AUTO_FREE char *held = TAKE(relay->exec_stop);
    /* That is "target:". */
    AUTO_FREE char *stop = fetched ? xstrdup(held) : SWAPPED(held, "exec:", "exec:7461726765743a");
    (after_prefix(stop, "Stop:") ? rsp_add_notice : rsp_add_packet)(&relay->ends.to_gdb, "%s", stop);
    replace(&relay->exec_path, NULL);
}

static void from_board(struct relay *relay, const struct rsp_item *item) {
    struct ends *ends = &relay->ends;
    bool taken = acknowledge(relay, item, &ends->to_board);
    if (taken && libraries_from_board(&relay->libraries, ends, item))
        return;
    if (taken)
        rounds_from_board(&relay->rounds, item);
    if (rsp_notice(item, RSP_OURS)) {
        take_notice(relay, rsp_notice(item, RSP_OURS));
    } else if (relay->passive || item->kind != RSP_ACK) {
        tracker_from_server(&ends->tracker, item);
        relay->program_reads &= ends->tracker.running;
        if (!hold_exec(relay, item))
            buffer_add(&ends->to_gdb, item->raw, item->raw_length);
    }
}

void relay_step(struct relay *relay) {
    struct rsp_item item;
    while (!relay->next_run && relay->libraries.state == LIST_IDLE && rsp_take(&relay->ends.from_gdb, &item))
        from_gdb(relay, &item);
    while (!relay->exec_stop && rsp_take(&relay->ends.from_board, &item))
        from_board(relay, &item);
}

void relay_pace(struct relay *relay) {
    if (relay->held ? !relay->output.length : relay->output.length > BACKLOG) {
        relay->held = !relay->held;
        rsp_add_notice(&relay->ends.to_board, RSP_OURS "%s", relay->held ? "hold" : "flow");
    }
}

void relay_run_again(struct relay *relay, bool allowed) {
    AUTO_FREE char *request = TAKE(relay->next_run);
    strv_free(&relay->libraries.loaded);
    if (allowed)
        tracker_from_gdb(&relay->ends.tracker, &(struct rsp_item){.kind = RSP_PACKET, .body = request});
    rsp_add_packet(allowed ? &relay->ends.to_board : &relay->ends.to_gdb, "%s", allowed ? request : "E01");
}

void relay_free(struct relay *relay) {
    rsp_reader_free(&relay->ends.from_gdb);
    rsp_reader_free(&relay->ends.from_board);
    buffer_free(&relay->ends.to_gdb);
    buffer_free(&relay->ends.to_board);
    libraries_free(&relay->libraries);
    rounds_free(&relay->rounds);
    buffer_free(&relay->output);
    FREE_ALL(relay->next_run, relay->exec_path, relay->exec_stop);
}
