#include "pump.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"

/* Only a worker that does not heed "hold" gets this far ahead. */
enum { QUEUE_LIMIT = 32 << 20 };

/* A terminal or pipe is opened anew, because O_NONBLOCK on the old description would be gdb's and the shell's too. */
static int open_outlet(int fd) {
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
    struct stat status;
    bool can_stall = isatty(fd) || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode));
    int own = can_stall ? open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

/* False when nobody reads any more. */
static bool flush(struct pump *pump, struct outlet *outlet, struct buffer *queue) {
    ssize_t count = 1;
    for (; queue->length && count > 0; buffer_drop(queue, count > 0 ? (size_t)count : 0))
        if ((count = send(outlet->fd, queue->data, queue->length, MSG_DONTWAIT)) < 0 && errno == ENOTSOCK)
            count = write(outlet->fd, queue->data, queue->length);
    bool alive = count > 0 || errno == EAGAIN;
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

static void on_board(void *owner) {
    struct pump *pump = owner;
    pump->board_gone |= !tunnel_receive(&pump->tunnel, &pump->relay.ends.from_board.in);
    pump_move(pump);
}

static void on_keys(void *owner) {
    struct pump *pump = owner;
    AUTO_BUFFER struct buffer line = {0};
    struct termios modes;
    /* If the program has just stopped, the line is gdb's. So it is after `continue &`, when gdb leaves line mode. */
    on_board(pump);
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
    relay_step(relay);
    flush(pump, &pump->output, &relay->output);
    pump->gdb_gone |= !flush(pump, &pump->gdb_out, relay->output.length ? &(struct buffer){0} : &ends->to_gdb);
    relay_pace(relay);
    pump->board_gone = pump->board_gone || !tunnel_send(&pump->tunnel, &ends->to_board);
    bool room = relay->output.length + ends->to_gdb.length < QUEUE_LIMIT;
    watch_events(&pump->board, (room ? EPOLLIN : 0) | (ends->to_board.length ? EPOLLOUT : 0));
    if (pump->board_gone)
        watch_cancel(&pump->board);
    if (pump->gdb_gone)
        watch_cancel(&pump->gdb);
    watch_fd(&pump->keys, relay->program_reads && !pump->board_gone ? STDIN_FILENO : -1, EPOLLIN, on_keys, pump);
}

void pump_start(struct pump *pump, int gdb_in, int gdb_out, int output) {
    pump->gdb_in = gdb_in;
    pump->gdb_out.fd = open_outlet(gdb_out);
    pump->output.fd = open_outlet(output);
    pump->gdb_gone = watch_fd(&pump->gdb, gdb_in, EPOLLIN, on_gdb, pump) < 0;
    pump->board_gone = watch_fd(&pump->board, pump->tunnel.fd, EPOLLIN, on_board, pump) < 0;
    pump->relay.ends.from_board.has_runs = true;
    rsp_add_notice(&pump->relay.ends.to_board, RSP_OURS "hello");
    pump_move(pump);
}

bool pump_is_done(const struct pump *pump) {
    return pump->gdb_gone || (pump->board_gone && !pump->relay.output.length && !pump->relay.ends.to_gdb.length);
}

void pump_stop(struct pump *pump) {
    struct watch *watches[] = {&pump->gdb, &pump->board, &pump->keys, &pump->gdb_out.watch, &pump->output.watch};
    for (size_t i = 0; i < COUNT(watches); i++)
        watch_cancel(watches[i]);
    closep(&pump->gdb_out.fd);
    closep(&pump->output.fd);
}
