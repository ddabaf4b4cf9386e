#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "wire/stdio.h"
#include "worker/cleanup.h"

enum { TAIL = 64 * 1024, OVERLAP = 256 };

static const enum frame_type output_types[STDIO_OUTPUTS] = {STDIO_OUTPUT, STDIO_ERROR, STDIO_ASIDE};

void stdio_init(struct stdio *stdio, struct loop *loop) {
    *stdio = (struct stdio){.loop = loop,
                            .has_host = true,
                            .exit_code = -1,
                            .terminal = NO_TERMINAL,
                            .aside = NO_TERMINAL,
                            .input = -1,
                            .outputs = {-1, -1, -1},
                            .requests = NO_GDB_REQUESTS};
}

static int copy_of(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

/* Returns the child's end. */
static int connect_fd(struct stdio *stdio, int fd) {
    const bool *terminals = stdio->loop->worker->asked->terminals;
    int *ours = fd == STDIN_FILENO ? &stdio->input : &stdio->outputs[fd - 1];
    int ends[2];
    if (terminals[fd]) {
        /* What comes on a terminal that serves both outputs is taken for the first. */
        *ours = fd == STDERR_FILENO && terminals[STDOUT_FILENO] ? -1 : copy_of(stdio->terminal.master);
        return copy_of(stdio->terminal.slave);
    }
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[fd == STDIN_FILENO];
    set_nonblocking(*ours);
    return ends[fd != STDIN_FILENO];
}

static bool take_terminal(UNUSED const void *context) {
    return !isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0;
}

static void resize(const struct stdio *stdio, json_int_t rows, json_int_t columns) {
    ioctl(stdio->terminal.master, TIOCSWINSZ, &(struct winsize){(unsigned short)rows, (unsigned short)columns});
}

int stdio_start(struct stdio *stdio, const char *input, struct spawn how) {
    const struct job_description *asked = stdio->loop->worker->asked;
    bool any_terminal = memchr(asked->terminals, true, sizeof asked->terminals);
    int r = any_terminal ? terminal_open(&stdio->terminal, asked->terminals[STDIN_FILENO]) : 0;
    if (r < 0)
        return r;
    resize(stdio, asked->rows, asked->columns);
    AUTO_CLOSE int in = input ? open(input, O_RDONLY | O_CLOEXEC | O_NOCTTY) : connect_fd(stdio, STDIN_FILENO);
    AUTO_CLOSE int out = connect_fd(stdio, STDOUT_FILENO);
    AUTO_CLOSE int error = asked->merge_stderr ? copy_of(out) : connect_fd(stdio, STDERR_FILENO);
    if (in < 0 || out < 0 || error < 0)
        return -errno;
    stdio->error_is_terminal = asked->terminals[STDERR_FILENO];
    stdio->outputs[2] = copy_of(stdio->aside.master);
    memcpy(how.fds, (int[]){in, out, error}, 3 * sizeof(int));
    how.own_session = true;
    how.prepare = take_terminal;
    pid_t pid = spawn(&how);
    struct cleanup *cleanup = stdio->loop->worker->cleanup;
    cleanup->child_debugs = stdio->child_debugs;
    cleanup->child = stdio->child = pid < 0 ? 0 : pid;
    return pid < 0 ? pid : 0;
}

static void flush(struct stdio *stdio) {
    if (stdio->to_host.length && stdio->has_host)
        frame_add(&stdio->loop->to_agent, FRAME_DATA, stdio->to_host.data, stdio->to_host.length);
    buffer_clear(&stdio->to_host);
}

static void acknowledge(struct stdio *stdio, size_t length) {
    AUTO_FREE char *count = xformat("%zu", length);
    frame_add(&stdio->to_host, STDIO_ACK, count, strlen(count));
}

/* The terminal would send SIGINT straight to a debugger's program, which may not stop for it. gdb can do better. */
static bool ctrl_c_is_for_debugger(const struct stdio *stdio) {
    struct termios modes;
    return stdio->child_debugs && stdio->exit_code < 0 && tcgetattr(stdio->input, &modes) == 0 &&
           modes.c_lflag & ISIG && modes.c_cc[VINTR] == '\003' && tcgetpgrp(stdio->input) != stdio->child;
}

static void take_input(struct stdio *stdio, const char *data, size_t length) {
    const char *key = memchr(data, '\003', length);
    if (key && ctrl_c_is_for_debugger(stdio)) {
        /* As on a terminal, what was typed before it is dropped. */
        size_t dropped = (size_t)(key + 1 - data);
        stdio_say(stdio, "^C", 2);
        kill(stdio->child, SIGINT);
        acknowledge(stdio, dropped);
        buffer_add(&stdio->typed, data + dropped, length - dropped);
        return;
    }
    buffer_add(&stdio->typed, data, length);
    stdio->input_ended |= !length;
    /* The terminal has no foreground any more, so it makes no signal of a Ctrl-C. */
    stdio->interrupted |= stdio->exit_code >= 0 && isatty(stdio->input) && key;
}

static void take_frame(struct stdio *stdio, const struct frame *frame) {
    AUTO_FREE char *text = xstrndup(frame->data, min_size(frame->length, 64));
    char *rest = NULL;
    long long number = strtoll(text, &rest, 10);
    if (frame->type == STDIO_INPUT && stdio->typed.length <= 2 * (size_t)STDIO_WINDOW) {
        take_input(stdio, frame->data, frame->length);
    } else if (frame->type == STDIO_ACK) {
        stdio->unacknowledged -= min_size(stdio->unacknowledged, (size_t)number);
    } else if (frame->type == STDIO_RESIZE) {
        resize(stdio, number, strtoll(rest, NULL, 10));
    } else if (frame->type == STDIO_SIGNAL) {
        if (stdio->exit_code < 0)
            kill(-stdio->child, (int)number);
        stdio->interrupted |= stdio->exit_code >= 0 && number != SIGUSR1 && number != SIGUSR2;
        acknowledge(stdio, 0);
    } else if (frame->type == STDIO_CLOSE && (number == STDOUT_FILENO || number == STDERR_FILENO)) {
        closep(&stdio->outputs[number - 1]);
    } else {
        gdb_requests_take(&stdio->requests, frame);
    }
}

static void write_input(struct stdio *stdio) {
    ssize_t count = stdio->typed.length ? write(stdio->input, stdio->typed.data, stdio->typed.length) : 0;
    if (count > 0) {
        buffer_drop(&stdio->typed, (size_t)count);
        acknowledge(stdio, (size_t)count);
    }
    /* With no acknowledgement the host stops reading, and leaves the rest of its input to whoever is next. */
    if ((count < 0 && errno != EAGAIN) || (stdio->input_ended && !stdio->typed.length))
        closep(&stdio->input);
}

static int64_t advance(void *owner) {
    struct stdio *stdio = owner;
    struct frame frame;
    int r = 0;
    while (stdio->child && (r = frame_take(&stdio->from_host, &frame)) > 0)
        take_frame(stdio, &frame);
    if (r < 0)
        buffer_clear(&stdio->from_host);
    /* No answer can come, and a program under --catch stands still while gdb waits for one. */
    if (stdio->loop->agent_gone && stdio->requests.request && !streq(stdio->requests.request, ASK_HELLO))
        gdb_requests_dismiss(&stdio->requests);
    write_input(stdio);
    flush(stdio);
    return NO_DEADLINE;
}

static bool watch(void *owner, struct pollfd fds[PART_FDS]) {
    const struct stdio *stdio = owner;
    /* Once the agent has gone, no acknowledgement will come. */
    bool heeds_window = !stdio->loop->agent_gone && (stdio->exit_code < 0 || stdio_has_writers(stdio, false));
    bool room = (stdio->unacknowledged < STDIO_WINDOW || !heeds_window) &&
                stdio->loop->to_agent.length < 4 * (size_t)STDIO_WINDOW;
    for (size_t i = 0; i < STDIO_OUTPUTS; i++)
        fds[i] = (struct pollfd){room ? stdio->outputs[i] : -1, POLLIN, 0};
    fds[STDIO_OUTPUTS] = (struct pollfd){stdio->typed.length ? stdio->input : -1, POLLOUT, 0};
    fds[STDIO_OUTPUTS + 1] = (struct pollfd){gdb_requests_fd(&stdio->requests), POLLIN, 0};
    return stdio->from_host.length < 4 * (size_t)FRAME_LIMIT;
}

static void remember(struct stdio *stdio, const char *data, size_t length) {
    AUTO_STRV struct strv refusals = strv_of(stdio->refusals, "|");
    struct buffer *tail = &stdio->tail;
    size_t from = tail->length - min_size(tail->length, OVERLAP);
    buffer_add(tail, data, length);
    STRV_FOREACH(text, refusals)
        stdio->refused |= memmem(tail->data + from, tail->length - from, *text, strlen(*text)) != NULL;
    buffer_drop(tail, tail->length - min_size(tail->length, TAIL));
}

static void send_output(struct stdio *stdio, enum frame_type type, const char *data, size_t length) {
    remember(stdio, data, length);
    frame_add(&stdio->loop->to_agent, FRAME_OUTPUT, data, length);
    frame_add(&stdio->to_host, type, data, length);
    stdio->unacknowledged += stdio->has_host ? length : 0;
    flush(stdio);
}

/* The host's terminal is raw while the child has all of it. */
static void send_own(struct stdio *stdio, enum frame_type type, const char *data, size_t length) {
    const bool *terminals = stdio->loop->worker->asked->terminals;
    bool is_raw = terminals[STDIN_FILENO] && terminals[type == STDIO_ERROR ? STDERR_FILENO : STDOUT_FILENO];
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < length; i++) {
        if (data[i] == '\n' && is_raw)
            buffer_add_char(&text, '\r');
        buffer_add_char(&text, data[i]);
    }
    send_output(stdio, type, buffer_text(&text), text.length);
}

void stdio_say(struct stdio *stdio, const char *data, size_t length) {
    send_own(stdio, STDIO_ERROR, data, length);
}

void stdio_print(struct stdio *stdio, const char *data, size_t length) {
    send_own(stdio, stdio->loop->worker->asked->mi ? STDIO_ASIDE : STDIO_OUTPUT, data, length);
}

static bool read_output(struct stdio *stdio, size_t which) {
    AUTO_BUFFER struct buffer piece = {0};
    ssize_t count = buffer_read(&piece, stdio->outputs[which]);
    if (count > 0)
        send_output(stdio, output_types[which], piece.data, piece.length);
    else if (count != -EAGAIN)
        closep(&stdio->outputs[which]);
    return count > 0;
}

static void serve(void *owner, const struct pollfd fds[PART_FDS]) {
    struct stdio *stdio = owner;
    /* What a program printed goes before what gdb says of its stop. */
    for (int i = 0; i < 16 && fds[0].revents | fds[2].revents && read_output(stdio, 2); i++)
        continue;
    for (size_t i = 0; i < 2; i++)
        if (fds[i].revents)
            read_output(stdio, i);
    if (fds[STDIO_OUTPUTS + 1].revents)
        gdb_requests_serve(&stdio->requests, stdio->has_host ? &stdio->to_host : NULL);
}

static void reaped(void *owner, pid_t pid, int status) {
    struct stdio *stdio = owner;
    if (pid != stdio->child)
        return;
    stdio->exit_code = spawn_exit_code(status);
    stdio->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    loop_end(stdio->loop, CHILD_EXITED);
}

void stdio_join(struct stdio *stdio) {
    static const struct loop_part part = {advance, watch, serve, reaped};
    loop_add(stdio->loop, &part, stdio);
    stdio->loop->from_client = &stdio->from_host;
}

void stdio_release_terminal(struct stdio *stdio) {
    closep(&stdio->terminal.slave);
}

bool stdio_has_writers(const struct stdio *stdio, bool of_terminals) {
    for (size_t i = 0; i < STDIO_OUTPUTS; i++)
        if (stdio->outputs[i] >= 0 && (of_terminals || !isatty(stdio->outputs[i])))
            return true;
    return false;
}

void stdio_drain(struct stdio *stdio) {
    for (size_t which = 0; which < STDIO_OUTPUTS; which++)
        for (int i = 0; i < 64 && read_output(stdio, which); i++)
            continue;
}

void stdio_send_exit(struct stdio *stdio, const json_t *outcome) {
    frame_add_json(&stdio->to_host, STDIO_EXIT, outcome);
    flush(stdio);
}
