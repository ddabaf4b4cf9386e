/* Packets of gdb and of the board by turns, through the relay and its shortcuts. */
#include "cli/relay/relay.h"

#include "cli/relay/shortcuts.h"
#include "fuzz.h"

static void move(struct relay *relay, struct shortcuts *shortcuts) {
    do {
        shortcuts_receive(shortcuts, &relay->ends);
        relay_step(relay);
    } while (shortcuts_send(shortcuts, &relay->ends));
    if (relay->next_run)
        relay_run_again(relay, true);
    if (relay->exec_path)
        relay_report_exec(relay, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(relay_free) struct relay relay = {.libraries.cwd = "/"};
    CLEANUP(shortcuts_free) struct shortcuts shortcuts = {.enabled = true};
    CLEANUP(rsp_reader_free) struct rsp_reader input = {0};
    struct rsp_item item;
    bool of_gdb = true;
    buffer_add(&input.in, data, size);
    while (rsp_take(&input, &item)) {
        bool is_packet = item.kind == RSP_PACKET;
        buffer_add(of_gdb && is_packet ? &relay.ends.from_gdb.in : &shortcuts.from_link.in, item.raw, item.raw_length);
        of_gdb ^= is_packet;
        move(&relay, &shortcuts);
    }
    return 0;
}
