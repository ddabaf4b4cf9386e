#include "carrier.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "mi.h"
#include "wire/stdio.h"

/* Only a board that does not heed the window gets this far ahead. */
enum { QUEUE_LIMIT = 32 << 20, PATIENCE = 3 };

static void move(void *owner);

/* Takes the text. */
static void tell(struct carrier *carrier, enum frame_type type, char *text) {
    frame_add(&carrier->to_board, type, text, strlen(text));
    free(text);
}

static void note_failure(struct carrier *carrier, const char *what, int error) {
    log_error("cannot %s: %s", what, strerror(-error));
    carrier->failed = true;
}

/* False while some is left. */
static bool write_output(struct carrier *carrier) {
    int fd = carrier->outlets[carrier->outlet];
    int r = buffer_pour(&carrier->writing, fd);
    watch_cancel(&carrier->output);
    if (r == 0 && carrier->writing.length && watch_fd(&carrier->output, fd, EPOLLOUT, move, carrier) >= 0)
        return false;
    if (r < 0 && r != -EPIPE && fd >= 0)
        note_failure(carrier, "write the output", r);
    if (r < 0) {
        closep(&carrier->outlets[carrier->outlet]);
        tell(carrier, STDIO_CLOSE, xformat("%d", carrier->outlet + 1));
    }
    if (carrier->owed)
        tell(carrier, STDIO_ACK, xformat("%zu", carrier->owed));
    carrier->owed = 0;
    buffer_clear(&carrier->writing);
    return true;
}

static void take_output(struct carrier *carrier, const struct frame *frame) {
    carrier->outlet = frame->type == STDIO_ERROR;
    carrier->owed = frame->length;
    if (frame->type == STDIO_ASIDE) {
        mi_add_output(&carrier->writing, frame->data, frame->length);
    } else if (carrier->mi && frame->type == STDIO_OUTPUT && carrier->mi_out.length < QUEUE_LIMIT) {
        buffer_add(&carrier->mi_out, frame->data, frame->length);
        const char *end = memrchr(carrier->mi_out.data, '\n', carrier->mi_out.length);
        buffer_add(&carrier->writing, carrier->mi_out.data, end ? (size_t)(end + 1 - carrier->mi_out.data) : 0);
        buffer_drop(&carrier->mi_out, carrier->writing.length);
    } else {
        buffer_add(&carrier->writing, frame->data, frame->length);
    }
}

static void send_file(struct carrier *carrier, const char *path) {
    sources_answer(&carrier->sources, path, &carrier->to_board);
    AUTO_FREE char *withheld = TAKE(carrier->sources.withheld);
    if (!withheld)
        return;
    carrier->sources.told = true;
    terminal_set_raw(&carrier->terminal, false);
    log_warning("%s stays on the host: it is hidden, excluded or outside the project. --sources names more folders",
                withheld);
    terminal_set_raw(&carrier->terminal, true);
}

static void take_frame(struct carrier *carrier, const struct frame *frame) {
    if (frame->type == STDIO_OUTPUT || frame->type == STDIO_ERROR || frame->type == STDIO_ASIDE) {
        take_output(carrier, frame);
        return;
    }
    AUTO_FREE char *text = xstrndup(frame->data, frame->length);
    if (frame->type == STDIO_ACK)
        carrier->unacknowledged -= min_size(carrier->unacknowledged, strtoul(text, NULL, 10));
    else if (frame->type == STDIO_WANT_FILE && carrier->to_board.length < QUEUE_LIMIT)
        send_file(carrier, text);
    else if (frame->type == STDIO_WANT_BUILD)
        carrier->wants_build = true;
    else if (frame->type == STDIO_EXIT)
        carrier->outcome = json_loads(text, 0, NULL);
}

/* On a raw terminal every key is the board's. As in ssh, ~. at the start of a line gives up a dead link. */
static void watch_for_escape(struct carrier *carrier, const struct buffer *keys) {
    for (size_t i = 0; i < keys->length; i++) {
        char key = keys->data[i];
        if (carrier->typing == AFTER_TILDE && key == '.')
            carrier->quit_by = SIGHUP;
        carrier->typing = key == '\r'                                      ? AT_LINE_START
                          : key == '~' && carrier->typing == AT_LINE_START ? AFTER_TILDE
                                                                           : IN_LINE;
    }
}

static void on_input(void *owner) {
    struct carrier *carrier = owner;
    AUTO_BUFFER struct buffer piece = {0};
    ssize_t count = buffer_read(carrier->mi ? &carrier->mi_in : &piece, STDIN_FILENO);
    mi_pass_commands(&carrier->mi_in, &piece);
    if (carrier->terminal.whole)
        watch_for_escape(carrier, &piece);
    /* A terminal gives an error in the background and after a hang-up, and nohup opens the input only for writing. */
    if (count < 0 && count != -EAGAIN && count != -EBADF && !(count == -EIO && carrier->input_is_terminal))
        note_failure(carrier, "read the input", (int)count);
    carrier->takes_input = count > 0 || count == -EAGAIN;
    carrier->unacknowledged += piece.length;
    if (piece.length || !carrier->takes_input)
        frame_add(&carrier->to_board, STDIO_INPUT, piece.data, piece.length);
    if (!carrier->takes_input && carrier->terminal.whole)
        carrier->quit_by = SIGHUP;
    move(carrier);
}

static void move(void *owner) {
    struct carrier *carrier = owner;
    struct frame frame;
    int r = 0;
    while (write_output(carrier) && !carrier->outcome && (r = frame_take(&carrier->from_board, &frame)) > 0)
        take_frame(carrier, &frame);
    carrier->board_gone |= r < 0;
    /* What the board has said may still wait to be read. */
    if (!tunnel_send(&carrier->tunnel, &carrier->to_board))
        buffer_clear(&carrier->to_board);
    watch_events(&carrier->board,
                 (carrier->from_board.length < QUEUE_LIMIT ? EPOLLIN : 0) | (carrier->to_board.length ? EPOLLOUT : 0));
    if (carrier->board_gone)
        watch_cancel(&carrier->board);
    /* A regular file is always ready, and cannot be watched. */
    if (!carrier->takes_input || carrier->unacknowledged >= STDIO_WINDOW || carrier->board_gone || carrier->wants_build)
        watch_cancel(&carrier->input);
    else if (watch_fd(&carrier->input, STDIN_FILENO, EPOLLIN, on_input, carrier) < 0)
        watch_soon(&carrier->input, on_input, carrier);
}

static void on_board(void *owner) {
    struct carrier *carrier = owner;
    size_t before = carrier->from_board.length;
    carrier->board_gone |= !tunnel_receive(&carrier->tunnel, &carrier->from_board);
    carrier->unanswered_signals *= carrier->from_board.length == before;
    move(carrier);
}

static void on_signal(void *owner) {
    const struct forwarder *forwarder = owner;
    struct carrier *carrier = forwarder->carrier;
    int number = (int)forwarder->watch.seen;
    if (number == SIGWINCH)
        tell(carrier, STDIO_RESIZE, terminal_size());
    else if ((carrier->of_debugger && number != SIGINT) || ++carrier->unanswered_signals == PATIENCE)
        carrier->quit_by = number;
    else
        tell(carrier, STDIO_SIGNAL, xformat("%d", number));
    move(carrier);
}

static void send_build(struct carrier *carrier) {
    terminal_set_raw(&carrier->terminal, false);
    tell(carrier, STDIO_ANSWER, xstrdup(carrier->send_build && carrier->send_build(carrier->context) ? "1" : ""));
    terminal_set_raw(&carrier->terminal, true);
    carrier->wants_build = false;
    move(carrier);
}

static void stop_watching(struct carrier *carrier) {
    sigset_t none;
    watch_cancel(&carrier->board);
    watch_cancel(&carrier->input);
    watch_cancel(&carrier->output);
    for (size_t i = 0; i < COUNT(carrier->signals); i++)
        watch_cancel(&carrier->signals[i].watch);
    for (size_t i = 0; i < COUNT(carrier->outlets); i++)
        closep(&carrier->outlets[i]);
    terminal_set_raw(&carrier->terminal, false);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void carrier_run(struct carrier *carrier) {
    static const int numbers[COUNT(carrier->signals)] = {SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    /* In the background, reading the terminal then fails, which is taken for the end of input. */
    signal(SIGTTIN, SIG_IGN);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction now;
        carrier->signals[i].carrier = carrier;
        /* What nohup has us ignore stays so. */
        if (numbers[i] != SIGHUP || (sigaction(SIGHUP, NULL, &now) == 0 && now.sa_handler != SIG_IGN))
            watch_signal(&carrier->signals[i].watch, numbers[i], on_signal, &carrier->signals[i]);
    }
    carrier->input_is_terminal = isatty(STDIN_FILENO);
    carrier->outlets[0] = open_outlet(STDOUT_FILENO);
    carrier->outlets[1] = open_outlet(STDERR_FILENO);
    terminal_set_raw(&carrier->terminal, true);
    carrier->board_gone = watch_fd(&carrier->board, carrier->tunnel.fd, EPOLLIN, on_board, carrier) < 0;
    if (!carrier->takes_input)
        frame_add(&carrier->to_board, STDIO_INPUT, NULL, 0);
    for (move(carrier); !carrier->quit_by && !carrier->outcome && (!carrier->board_gone || carrier->writing.length);)
        if (carrier->wants_build)
            send_build(carrier);
        else
            loop_turn();
    stop_watching(carrier);
}

void carrier_free(struct carrier *carrier) {
    struct buffer *buffers[] = {&carrier->from_board, &carrier->to_board, &carrier->writing, &carrier->mi_in,
                                &carrier->mi_out};
    for (size_t i = 0; i < COUNT(buffers); i++)
        buffer_free(buffers[i]);
    tunnel_close(&carrier->tunnel);
    sources_free(&carrier->sources);
    json_decref(carrier->outcome);
}
