#include "host_stdio.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "mi.h"
#include "wire/stdio.h"

/* Only a board that does not heed the window gets this far ahead. */
enum { QUEUE_LIMIT = 32 << 20, PATIENCE = 3 };

static void move(void *owner);
static void on_board(void *owner);

/* Takes the text. */
static void tell(struct host_stdio *stdio, enum frame_type type, char *text) {
    frame_add(&stdio->to_board, type, text, strlen(text));
    free(text);
}

static void note_failure(struct host_stdio *stdio, const char *what, int error) {
    log_error("cannot %s: %s", what, strerror(-error));
    stdio->failed = true;
}

/* False while some is left. */
static bool write_output(struct host_stdio *stdio) {
    int fd = stdio->outlets[stdio->outlet];
    int r = buffer_pour(&stdio->writing, fd);
    watch_cancel(&stdio->output);
    if (r == 0 && stdio->writing.length && watch_fd(&stdio->output, fd, EPOLLOUT, move, stdio) >= 0)
        return false;
    if (r < 0 && r != -EPIPE && fd >= 0)
        note_failure(stdio, "write the output", r);
    if (r < 0 && stdio->resumes) {
        stdio->quit_by = SIGPIPE;
        return false;
    }
    if (r < 0) {
        closep(&stdio->outlets[stdio->outlet]);
        tell(stdio, STDIO_CLOSE, xformat("%d", stdio->outlet + 1));
    }
    if (stdio->owed)
        tell(stdio, STDIO_ACK, xformat("%zu", stdio->owed));
    stdio->owed = 0;
    buffer_clear(&stdio->writing);
    return true;
}

static void take_output(struct host_stdio *stdio, const struct frame *frame) {
    stdio->outlet = frame->type == STDIO_ERROR;
    stdio->owed = frame->length;
    if (frame->type == STDIO_ASIDE) {
        mi_add_output(&stdio->writing, frame->data, frame->length);
    } else if (stdio->mi && frame->type == STDIO_OUTPUT && stdio->mi_out.length < QUEUE_LIMIT) {
        buffer_add(&stdio->mi_out, frame->data, frame->length);
        mi_pass_records(&stdio->mi_out, &stdio->writing);
    } else {
        buffer_add(&stdio->writing, frame->data, frame->length);
    }
}

static void send_file(struct host_stdio *stdio, const char *path) {
    sources_answer(&stdio->sources, path, &stdio->to_board);
    AUTO_FREE char *withheld = TAKE(stdio->sources.withheld);
    if (!withheld)
        return;
    stdio->sources.told = true;
    terminal_set_raw(&stdio->terminal, false);
    log_warning("%s stays on the host: it is hidden, excluded or outside the project. --sources names more folders",
                withheld);
    terminal_set_raw(&stdio->terminal, true);
}

static void take_frame(struct host_stdio *stdio, const struct frame *frame) {
    if (frame->type == STDIO_OUTPUT || frame->type == STDIO_ERROR || frame->type == STDIO_ASIDE) {
        take_output(stdio, frame);
        return;
    }
    AUTO_FREE char *text = xstrndup(frame->data, frame->length);
    if (frame->type == STDIO_ACK)
        stdio->unacknowledged -= min_size(stdio->unacknowledged, strtoul(text, NULL, 10));
    else if (frame->type == STDIO_WANT_FILE && stdio->to_board.length < QUEUE_LIMIT)
        send_file(stdio, text);
    else if (frame->type == STDIO_WANT_BUILD)
        replace(&stdio->wants_build, TAKE(text));
    else if (frame->type == STDIO_EXIT)
        stdio->outcome = json_loads(text, 0, NULL);
}

/* On a raw terminal every key is the board's. As in ssh, ~. at the start of a line gives up a dead link. */
static void watch_for_escape(struct host_stdio *stdio, const struct buffer *keys) {
    for (size_t i = 0; i < keys->length; i++) {
        char key = keys->data[i];
        if (stdio->typing == AFTER_TILDE && key == '.')
            stdio->quit_by = SIGHUP;
        stdio->typing = key == '\r'                                    ? AT_LINE_START
                        : key == '~' && stdio->typing == AT_LINE_START ? AFTER_TILDE
                                                                       : IN_LINE;
    }
}

static void on_input(void *owner) {
    struct host_stdio *stdio = owner;
    AUTO_BUFFER struct buffer piece = {0};
    ssize_t count = buffer_read(stdio->mi ? &stdio->commands.in : &piece, STDIN_FILENO);
    mi_pass_commands(&stdio->commands, &piece);
    if (stdio->terminal.whole)
        watch_for_escape(stdio, &piece);
    /* A terminal gives an error in the background and after a hang-up, and nohup opens the input only for writing. */
    if (count < 0 && count != -EAGAIN && count != -EBADF && !(count == -EIO && stdio->input_is_terminal))
        note_failure(stdio, "read the input", (int)count);
    stdio->takes_input = count > 0 || count == -EAGAIN;
    stdio->unacknowledged += piece.length;
    if (piece.length || !stdio->takes_input)
        frame_add(&stdio->to_board, STDIO_INPUT, piece.data, piece.length);
    if (!stdio->takes_input && stdio->terminal.whole)
        stdio->quit_by = SIGHUP;
    move(stdio);
}

static void move(void *owner) {
    struct host_stdio *stdio = owner;
    struct frame frame;
    int r = 0;
    while (write_output(stdio) && !stdio->outcome && (r = frame_take(&stdio->from_board, &frame)) > 0)
        take_frame(stdio, &frame);
    if (r < 0)
        tunnel_close(&stdio->tunnel);
    tunnel_send(&stdio->tunnel, &stdio->to_board);
    tunnel_watch(&stdio->tunnel, stdio->from_board.length < QUEUE_LIMIT, on_board, stdio);
    /* A regular file is always ready, and cannot be watched. */
    if (!stdio->takes_input || stdio->unacknowledged >= STDIO_WINDOW || stdio->tunnel.state == TUNNEL_OVER ||
        stdio->wants_build)
        watch_cancel(&stdio->input);
    else if (watch_fd(&stdio->input, STDIN_FILENO, EPOLLIN, on_input, stdio) < 0)
        watch_soon(&stdio->input, on_input, stdio);
}

static void on_board(void *owner) {
    struct host_stdio *stdio = owner;
    size_t before = stdio->from_board.length;
    tunnel_receive(&stdio->tunnel, &stdio->from_board);
    stdio->unanswered_signals *= stdio->from_board.length == before;
    move(stdio);
}

static void on_signal(void *owner) {
    const struct forwarder *forwarder = owner;
    struct host_stdio *stdio = forwarder->stdio;
    int number = (int)forwarder->watch.seen;
    if (number == SIGWINCH)
        tell(stdio, STDIO_RESIZE, terminal_size());
    else if ((stdio->of_debugger && number != SIGINT) || (stdio->resumes && (number == SIGHUP || number == SIGTERM)) ||
             ++stdio->unanswered_signals == PATIENCE)
        stdio->quit_by = number;
    else
        tell(stdio, STDIO_SIGNAL, xformat("%d", number));
    move(stdio);
}

static void send_build(struct host_stdio *stdio) {
    terminal_set_raw(&stdio->terminal, false);
    AUTO_FREE char *build_id = xstrdup(stdio->wants_build);
    char *answer = stdio->send_build ? stdio->send_build(stdio->context, build_id) : NULL;
    tell(stdio, STDIO_ANSWER, answer ? answer : xstrdup(""));
    terminal_set_raw(&stdio->terminal, true);
    replace(&stdio->wants_build, NULL);
    move(stdio);
}

static void stop_watching(struct host_stdio *stdio) {
    sigset_t none;
    watch_cancel(&stdio->tunnel.watch);
    watch_cancel(&stdio->input);
    watch_cancel(&stdio->output);
    for (size_t i = 0; i < COUNT(stdio->signals); i++)
        watch_cancel(&stdio->signals[i].watch);
    for (size_t i = 0; i < COUNT(stdio->outlets); i++)
        closep(&stdio->outlets[i]);
    terminal_set_raw(&stdio->terminal, false);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void host_stdio_run(struct host_stdio *stdio) {
    static const int numbers[COUNT(stdio->signals)] = {SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    /* In the background, reading the terminal then fails, which is taken for the end of input. */
    signal(SIGTTIN, SIG_IGN);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction now;
        stdio->signals[i].stdio = stdio;
        /* What nohup has us ignore stays so. */
        if (numbers[i] != SIGHUP || (sigaction(SIGHUP, NULL, &now) == 0 && now.sa_handler != SIG_IGN))
            watch_signal(&stdio->signals[i].watch, numbers[i], on_signal, &stdio->signals[i]);
    }
    stdio->input_is_terminal = isatty(STDIN_FILENO);
    stdio->outlets[0] = open_outlet(STDOUT_FILENO);
    stdio->outlets[1] = open_outlet(STDERR_FILENO);
    terminal_set_raw(&stdio->terminal, true);
    if (!stdio->takes_input)
        frame_add(&stdio->to_board, STDIO_INPUT, NULL, 0);
    /* Something may have come with the board's answer. */
    for (on_board(stdio);
         !stdio->quit_by && !stdio->outcome && (stdio->tunnel.state != TUNNEL_OVER || stdio->writing.length);)
        if (stdio->tunnel.state == TUNNEL_LOST) {
            stdio->mend(stdio->context, stdio);
            on_board(stdio);
        } else if (stdio->wants_build) {
            send_build(stdio);
        } else {
            loop_turn();
        }
    stop_watching(stdio);
}

void host_stdio_free(struct host_stdio *stdio) {
    struct buffer *buffers[] = {&stdio->from_board, &stdio->to_board, &stdio->writing, &stdio->commands.in,
                                &stdio->mi_out};
    for (size_t i = 0; i < COUNT(buffers); i++)
        buffer_free(buffers[i]);
    tunnel_close(&stdio->tunnel);
    sources_free(&stdio->sources);
    free(stdio->wants_build);
    json_decref(stdio->outcome);
}
