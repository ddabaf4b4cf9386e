#include "pump.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

/* Only a worker that does not heed "hold" gets this far ahead. */
enum { QUEUE_LIMIT = 32 << 20 };

/* False when nobody reads any more. */
static bool flush(struct pump *pump, struct outlet *outlet, struct buffer *queue) {
    int r = buffer_pour(queue, outlet->fd);
    bool alive = r == 0;
    if (outlet == &pump->output && r < 0 && r != -EPIPE && !pump->failed)
        pump->failed = fail("cannot write the output: %s", strerror(-r));
    watch_cancel(&outlet->watch);
    if (!alive || (queue->length && watch_fd(&outlet->watch, outlet->fd, EPOLLOUT, pump_move, pump) < 0))
        buffer_clear(queue);
    return alive;
}

static void on_gdb(void *owner) {
    struct pump *pump = owner;
    pump->gdb_gone |= buffer_read(&pump->relay.ends.from_gdb.in, pump->gdb_in) <= 0;
    pump_move(pump);
}

void pump_receive(void *owner) {
    struct pump *pump = owner;
    tunnel_receive(&pump->tunnel, &pump->shortcuts.from_link.in);
    pump_move(pump);
}

static void on_keys(void *owner) {
    struct pump *pump = owner;
    AUTO_BUFFER struct buffer line = {0};
    struct termios modes;
    /* If the program has just stopped, the line is gdb's. So it is after `continue &`, when gdb leaves line mode. */
    pump_receive(pump);
    if (pump->relay.program_reads && tcgetattr(STDIN_FILENO, &modes) == 0 && modes.c_lflag & ICANON &&
        buffer_read(&line, STDIN_FILENO) >= 0) {
        AUTO_FREE char *hex = hex_encode(line.data, line.length);
        rsp_add_notice(&pump->relay.ends.to_board, RSP_OURS "input:%s", hex);
    }
    pump->relay.program_reads = false;
    pump_move(pump);
}

void pump_move(void *owner) {
    struct pump *pump = owner;
    struct relay *relay = &pump->relay;
    struct ends *ends = &relay->ends;
    struct buffer *to_link = &pump->shortcuts.to_link;
    shortcuts_receive(&pump->shortcuts, ends);
    do
        relay_step(relay);
    while (shortcuts_send(&pump->shortcuts, ends));
    flush(pump, &pump->output, &relay->output);
    pump->gdb_gone |= !flush(pump, &pump->gdb_out, relay->output.length ? &(struct buffer){0} : &ends->to_gdb);
    relay_pace(relay);
    shortcuts_send(&pump->shortcuts, ends);
    tunnel_send(&pump->tunnel, to_link);
    tunnel_watch(&pump->tunnel, relay->output.length + ends->to_gdb.length < QUEUE_LIMIT, pump_receive, pump);
    pump->board_gone = pump->tunnel.state == TUNNEL_OVER;
    if (pump->gdb_gone)
        watch_cancel(&pump->gdb);
    watch_fd(&pump->keys, relay->program_reads && !pump->board_gone ? STDIN_FILENO : -1, EPOLLIN, on_keys, pump);
}

void pump_start(struct pump *pump, int gdb_in, int gdb_out, int output) {
    pump->gdb_in = gdb_in;
    pump->gdb_out.fd = open_outlet(gdb_out);
    pump->output.fd = open_outlet(output);
    pump->gdb_gone = watch_fd(&pump->gdb, gdb_in, EPOLLIN, on_gdb, pump) < 0;
    pump->relay.ends.from_board.has_runs = true;
    rsp_add_notice(&pump->relay.ends.to_board, RSP_OURS "hello");
    if (pump->shortcuts.enabled)
        rsp_add_notice(&pump->relay.ends.to_board, RSP_OURS "ahead");
    pump_receive(pump);
}

bool pump_is_done(const struct pump *pump) {
    return pump->gdb_gone || (pump->board_gone && !pump->relay.output.length && !pump->relay.ends.to_gdb.length);
}

void pump_stop(struct pump *pump) {
    struct watch *watches[] = {&pump->gdb, &pump->tunnel.watch, &pump->keys, &pump->gdb_out.watch, &pump->output.watch};
    for (size_t i = 0; i < COUNT(watches); i++)
        watch_cancel(watches[i]);
    closep(&pump->gdb_out.fd);
    closep(&pump->output.fd);
}
