#include "relay.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"

pid_t keepalive_start(int gdb_out) {
    static const char notice[] = "%keep:#df";
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (sleep(1) == 0 && write_all(gdb_out, notice, strlen(notice)) == 0)
        continue;
    _exit(0);
}

void keepalive_stop(pid_t pid) {
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        spawn_wait(pid);
}

static void write_to_gdb(struct relay *relay, const char *data, size_t length) {
    relay->gdb_gone |= write_all(relay->gdb_out, data, length) < 0;
}

static void write_to_board(struct relay *relay, const char *data, size_t length) {
    relay->board_gone |= !tunnel_send(&relay->tunnel, data, length);
}

void relay_send_to_gdb(struct relay *relay, struct buffer *packets) {
    write_to_gdb(relay, packets->data, packets->length);
    buffer_free(packets);
}

void relay_send_to_board(struct relay *relay, struct buffer *packets) {
    write_to_board(relay, packets->data, packets->length);
    buffer_free(packets);
}

void relay_pass_to_gdb(struct relay *relay, const struct rsp_item *item) {
    tracker_from_server(&relay->tracker, item);
    relay->program_reads &= relay->tracker.running;
    write_to_gdb(relay, item->raw, item->raw_length);
}

void relay_pass_to_board(struct relay *relay, const struct rsp_item *item) {
    tracker_from_gdb(&relay->tracker, item);
    write_to_board(relay, item->raw, item->raw_length);
}

static void take_notice(struct relay *relay, const char *notice) {
    const char *output = after_prefix(notice, "output:");
    AUTO_BUFFER struct buffer text = {0};
    if (output && hex_decode(&text, output, strlen(output)))
        write_all(relay->output, text.data, text.length);
    else if (streq(notice, "reading"))
        relay->program_reads = relay->interactive && relay->tracker.running;
    else if (after_prefix(notice, "asked:") && !relay->asked.count)
        strv_split(&relay->asked, after_prefix(notice, "asked:"), ",");
}

/* These two take the next packet that has come, and deal with all else. Both links are reliable, so while the
 * protocol still wants acknowledgements the relay gives them itself; that lets it add packets and answer others. */

static bool take_from_board(struct relay *relay, struct rsp_item *item) {
    while (rsp_take(&relay->from_board, item)) {
        if (rsp_notice(item, RSP_OURS)) {
            take_notice(relay, rsp_notice(item, RSP_OURS));
        } else if (relay->passive || (item->kind != RSP_PACKET && item->kind != RSP_ACK)) {
            relay_pass_to_gdb(relay, item);
        } else if (item->kind == RSP_PACKET) {
            if (!relay->tracker.no_acks)
                write_to_board(relay, "+", 1);
            return true;
        }
    }
    return false;
}

static bool take_from_gdb(struct relay *relay, struct rsp_item *item) {
    while (rsp_take(&relay->from_gdb, item)) {
        /* Even a passive relay sends the new build before another run. */
        bool passive = relay->passive && !(relay->tracker.no_acks && rsp_packet(item, "vRun;"));
        if (passive || (item->kind != RSP_PACKET && item->kind != RSP_ACK)) {
            relay_pass_to_board(relay, item);
        } else if (item->kind == RSP_PACKET) {
            if (!relay->tracker.no_acks)
                write_to_gdb(relay, "+", 1);
            return true;
        }
    }
    return false;
}

/* With `continue &`, gdb keeps the terminal for its prompt, and takes it out of line mode. */
static bool terminal_is_free(void) {
    struct termios modes;
    return tcgetattr(STDIN_FILENO, &modes) == 0 && modes.c_lflag & ICANON;
}

static void pass_line(struct relay *relay) {
    AUTO_BUFFER struct buffer line = {0};
    struct buffer notice = {0};
    relay->program_reads = false;
    if (!terminal_is_free() || buffer_read(&line, STDIN_FILENO) < 0)
        return;
    rsp_add_data(&notice, "input", line.data, line.length);
    relay_send_to_board(relay, &notice);
}

/* Waits until more has come. False once either side is gone. */
static bool receive(struct relay *relay) {
    if (relay->gdb_gone || relay->board_gone)
        return false;
    /* The board is not heard while it is far ahead, so that it cannot fill our memory. */
    struct pollfd fds[] = {{relay->gdb_in, POLLIN, 0},
                           {relay->from_board.in.length < (size_t)4 * RSP_LIMIT ? relay->tunnel.fd : -1, POLLIN, 0},
                           {relay->program_reads ? STDIN_FILENO : -1, POLLIN, 0}};
    poll(fds, COUNT(fds), -1);
    if (fds[0].revents)
        relay->gdb_gone = buffer_read(&relay->from_gdb.in, relay->gdb_in) <= 0;
    if (fds[1].revents)
        relay->board_gone = !tunnel_receive(&relay->tunnel, &relay->from_board.in);
    if (fds[2].revents && !fds[1].revents)
        pass_line(relay);
    return true;
}

bool relay_await_gdb(struct relay *relay, struct rsp_item *item) {
    while (!take_from_gdb(relay, item))
        if (!receive(relay))
            return false;
    return true;
}

bool relay_await_board(struct relay *relay, struct rsp_item *item) {
    while (!take_from_board(relay, item))
        if (!receive(relay))
            return false;
    return true;
}

/* gdb reads the program anew at each run, so the board must have that build too. Its libraries may have changed. */
static bool prepare_next_run(struct relay *relay) {
    AUTO_STRV struct strv paths = {0};
    const char *path = NULL;
    json_t *kept = NULL;
    json_object_foreach(relay->sysroot->seen, path, kept)
        strv_add(&paths, path);
    json_object_clear(relay->sysroot->seen);
    pid_t keepalive = keepalive_start(relay->gdb_out);
    bool sent = !relay->upload || upload_send(relay->upload, relay->sysroot->client) == 0;
    sysroot_update(relay->sysroot, &paths);
    keepalive_stop(keepalive);
    return sent;
}

static void handle_packet(struct relay *relay, const struct rsp_item *item) {
    const char *list = rsp_packet(item, "qXfer:libraries-svr4:read:");
    if (streq(item->body, "qSymbol::") && !relay->tracker.non_stop) {
        relay_symbol_round(relay);
        return;
    }
    relay_symbols_note(relay, item);
    if (rsp_packet(item, "vRun;") && !prepare_next_run(relay)) {
        struct buffer refusal = {0};
        rsp_add_packet(&refusal, "E01");
        relay_send_to_gdb(relay, &refusal);
    } else if (!list || !relay_library_list(relay, list)) {
        relay_pass_to_board(relay, item);
    }
}

void relay_run(struct relay *relay) {
    struct buffer hello = {0};
    struct rsp_item item;
    relay->from_board.has_runs = true;
    relay_symbols_load(relay);
    rsp_add_notice(&hello, RSP_OURS "hello");
    relay_send_to_board(relay, &hello);
    do {
        while (take_from_gdb(relay, &item))
            handle_packet(relay, &item);
        while (take_from_board(relay, &item))
            relay_pass_to_gdb(relay, &item);
    } while (receive(relay));
}

void relay_free(struct relay *relay) {
    tunnel_close(&relay->tunnel);
    rsp_reader_free(&relay->from_gdb);
    rsp_reader_free(&relay->from_board);
    buffer_free(&relay->library_list);
    strv_free(&relay->known_names);
    strv_free(&relay->asked);
    symbols_free(&relay->last_round);
}
