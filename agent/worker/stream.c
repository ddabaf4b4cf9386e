#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/text.h"
#include "keeper.h"
#include "probe/process.h"
#include "rsp/libraries.h"
#include "worker/target/detach.h"
#include "worker/target/driver.h"
#include "worker/target/mask.h"

enum { BACKLOG = 256 * 1024, START_TIMEOUT_MS = 10000, READER_INTERVAL_MS = 100, LAST_WORDS = 1024 };

void stream_init(struct stream *stream, struct worker *worker) {
    *stream = (struct stream){.worker = worker,
                              .signals = -1,
                              .messages = -1,
                              .server_status = -1,
                              .fifos = NO_FIFOS,
                              .terminal = NO_TERMINAL,
                              .dial = DIAL_NONE,
                              .from_server.has_runs = true};
}

void stream_open(struct stream *stream) {
    stream->signals = keeper_signals();
}

void stream_close(struct stream *stream) {
    closep(&stream->signals);
    closep(&stream->messages);
    terminal_close(&stream->terminal);
    rsp_reader_free(&stream->from_gdb);
    rsp_reader_free(&stream->from_server);
    buffer_free(&stream->to_agent);
    buffer_free(&stream->to_server);
    buffer_free(&stream->to_board_gdb);
    dial_close(&stream->dial);
    buffer_free(&stream->last_words);
    free(stream->detail);
    free(stream->stop_reason);
    free(stream->gate.passed_signals);
    free(stream->ahead.ranges);
    backend_let_go(&stream->fifos);
    symbols_free(&stream->answers);
    strv_free(&stream->asked);
}

static void end(struct stream *stream, const char *reason) {
    if (!stream->end_reason)
        stream->end_reason = reason;
}

void stream_give_up(struct stream *stream, const char *detail) {
    replace(&stream->detail, xstrdup(detail));
    end(stream, "server-exited");
}

static void lose_server(struct stream *stream) {
    if (!stream->server_gone)
        detach_freeze(&stream->worker->remains->ledger, stream->worker->remains->server);
    stream->server_gone = true;
    buffer_clear(&stream->to_server);
    end(stream, "server-exited");
}

/* What is printed from now on cannot wait for acknowledgements. */
static void lose_agent(struct stream *stream) {
    stream->agent_gone = true;
    stream->held = false;
    if (stream->stdio)
        stream->stdio->hurried = true;
    end(stream, "stopped");
}

/* Sends the buffer to the debugger's side, and frees it. */
static void send_to_gdb(struct stream *stream, struct buffer *packets) {
    if (stream->stdio)
        buffer_add(&stream->to_board_gdb, packets->data, packets->length);
    else
        frame_add(&stream->to_agent, FRAME_DATA, packets->data, packets->length);
    buffer_free(packets);
}

/* Takes the text. */
static void tell_relay(struct stream *stream, const char *name, char *text) {
    struct buffer notice = {0};
    rsp_add_notice(&notice, RSP_OURS "%s%s", name, text ? text : "");
    send_to_gdb(stream, &notice);
    free(text);
}

/* Until the server answers, what comes on the terminal is from the program's start, and may say why that failed. */
static void add_output(struct stream *stream, const char *data, size_t length, bool from_server) {
    if (!length)
        return;
    if (from_server || stream->server != SERVER_ANSWERS)
        buffer_add(&stream->last_words, data, length);
    buffer_drop(&stream->last_words, stream->last_words.length - min_size(stream->last_words.length, LAST_WORDS));
    if (stream->stdio)
        stdio_say(stream->stdio, data, length);
    else
        frame_add(&stream->to_agent, FRAME_OUTPUT, data, length);
    if (stream->relayed)
        tell_relay(stream, "output:", hex_encode(data, length));
}

static bool read_terminal(struct stream *stream) {
    AUTO_BUFFER struct buffer text = {0};
    if (stream->terminal.master < 0 || buffer_read(&text, stream->terminal.master) <= 0)
        return false;
    add_output(stream, text.data, text.length, false);
    return true;
}

static bool read_messages(struct stream *stream) {
    static const char *const chatter[] = {"Remote debugging using stdio\n", "stdin/stdout redirected\n"};
    AUTO_BUFFER struct buffer text = {0};
    ssize_t count = stream->messages < 0 ? 0 : buffer_read(&text, stream->messages);
    if (count <= 0 && count != -EAGAIN)
        closep(&stream->messages);
    for (size_t i = 0; count > 0 && i < COUNT(chatter); i++) {
        char *line = memmem(text.data, text.length, chatter[i], strlen(chatter[i]));
        if (line) {
            text.length -= strlen(chatter[i]);
            memmove(line, line + strlen(chatter[i]), text.length - (size_t)(line - text.data));
        }
    }
    add_output(stream, text.data, text.length, true);
    return count > 0;
}

/* Bounded, because another process of the session may print without end. */
void stream_drain(struct stream *stream) {
    for (int i = 0; i < 32 && read_terminal(stream); i++)
        continue;
    for (int i = 0; i < 4 && read_messages(stream); i++)
        continue;
}

static void take_notice(struct stream *stream, const char *notice) {
    const char *table = after_prefix(notice, "symbols:");
    const char *input = after_prefix(notice, "input:");
    AUTO_BUFFER struct buffer line = {0};
    if (streq(notice, "hello")) {
        stream->relayed = true;
    } else if (streq(notice, "ahead")) {
        stream->ahead.wanted = true;
    } else if (streq(notice, "wait")) {
        stream->ahead.waiting = stream->ahead.owed;
    } else if (streq(notice, "hold") || streq(notice, "flow")) {
        stream->held = streq(notice, "hold");
    } else if (table) {
        symbols_free(&stream->answers);
        strv_free(&stream->asked);
        symbols_parse(&stream->answers, table);
        stream->in_round = true;
    } else if (input && stream->terminal.master >= 0 && hex_decode(&line, input)) {
        terminal_type(&stream->terminal, &line);
    }
}

/* True when the item is dealt with. */
static bool take_interrupt(struct stream *stream, const struct rsp_item *item, struct buffer *answer) {
    const struct remains *remains = stream->worker->remains;
    int signal = 0;
    stream->has_attached |= remains->ledger.target != 0;
    bool taken = interrupt_from_gdb(&stream->interrupt, &remains->ledger, item, answer, &stream->to_server, &signal);
    /* gdb may have gone on to another process, or a fork of this one. One that the server does not hold is not ours. */
    pid_t pid = remains->ledger.target ? remains->ledger.target : tracker_process(&remains->ledger.tracker);
    if (signal && detach_holder(pid, remains->server)) {
        kill(pid, signal);
    } else if (signal) {
        stream->interrupt = (struct interrupt){0};
        /* A launched program's process group is its own, so the server may have its way. */
        taken &= stream->has_attached || item->kind != RSP_INTERRUPT;
    }
    return taken;
}

static void tell_user(struct stream *stream, const char *text) {
    AUTO_FREE char *line = xformat("jetson-debug: %s\n", text);
    add_output(stream, line, strlen(line), false);
}

/* The signals that gdb lets pass count for its next process too. */
static bool detach_now(struct stream *stream) {
    struct remains *remains = stream->worker->remains;
    write_all(remains->our_end, stream->to_server.data, stream->to_server.length);
    buffer_clear(&stream->to_server);
    bool detached = detach_for_gdb(&remains->ledger, remains->our_end);
    if (detached)
        backend_let_go(&stream->fifos);
    ledger_add_packet(&remains->ledger, &stream->to_server,
                      stream->gate.passed_signals ? stream->gate.passed_signals : "QPassSignals:", "");
    return detached;
}

static struct ruling rule(struct stream *stream, const struct rsp_item *item) {
    const struct container_facts *container = stream->worker->container;
    struct ledger *ledger = &stream->worker->remains->ledger;
    if (container && container->seen_at && (rsp_packet(item, "vRun") || rsp_packet(item, "R")))
        return (struct ruling){.refusal = "this server has more rights than the container, so it starts nothing there"};
    /* The server may not join an attached process's mounts, and sees the same files in its own. */
    if (container && rsp_packet(item, "vFile:setfs:"))
        return (struct ruling){.rewritten = xstrdup("vFile:setfs:0")};
    struct ruling ruling = gate_rule(&stream->gate, ledger, item);
    if (ruling.refusal || ruling.answer || ruling.rewritten || ruling.detaches || !ledger->target)
        return ruling;
    if ((ruling.rewritten = ledger_unwind_crash(ledger, item, &stream->to_server)))
        tell_user(stream, "the function that was called has crashed, so the thread goes on from where it was before");
    else if (stream->cpu_only)
        mask_from_gdb(ledger, item, &ruling);
    return ruling;
}

/* Gives the answer, if the packet does not reach the server. */
static char *pass_to_server(struct stream *stream, const struct rsp_item *item) {
    CLEANUP(ruling_free) struct ruling ruling = rule(stream, item);
    struct rsp_item passed = *item;
    if (ruling.rewritten)
        passed =
            (struct rsp_item){.kind = RSP_PACKET, .body = ruling.rewritten, .body_length = strlen(ruling.rewritten)};
    if (ruling.detaches)
        return xstrdup(detach_now(stream) ? "OK" : "E01");
    if (ruling.refusal)
        tell_user(stream, ruling.refusal);
    if (ruling.answer)
        return TAKE(ruling.answer);
    if (ruling.refusal || !ledger_from_gdb(&stream->worker->remains->ledger, &passed, &stream->to_server))
        return xstrdup("E01");
    if (ruling.rewritten)
        rsp_add_packet(&stream->to_server, "%s", ruling.rewritten);
    else
        buffer_add(&stream->to_server, item->raw, item->raw_length);
    stream->next_look_for_reader = now_ms() + READER_INTERVAL_MS;
    return NULL;
}

static void take_from_gdb(struct stream *stream) {
    const struct ledger *ledger = &stream->worker->remains->ledger;
    struct rsp_item item;
    while (stream->server == SERVER_ANSWERS && !stream->end_reason && !stream->ahead.waiting &&
           rsp_take(&stream->from_gdb, &item)) {
        struct buffer answer = {0};
        AUTO_FREE char *body = NULL;
        if (rsp_notice(&item, RSP_OURS)) {
            take_notice(stream, rsp_notice(&item, RSP_OURS));
        } else if (!ahead_from_gdb(&stream->ahead, &item) && !take_interrupt(stream, &item, &answer) &&
                   (body = pass_to_server(stream, &item))) {
            buffer_add_text(&answer, ledger->tracker.no_acks ? "" : "+");
            rsp_add_packet(&answer, "%s", body);
        }
        stream->ahead.owed &= !answer.length;
        if (answer.length)
            send_to_gdb(stream, &answer);
    }
}

/* A relative name depends on where the program was when it opened the library. The kernel knows which file it got. */
static void locate_libraries(struct stream *stream, const struct rsp_item *item) {
    AUTO_BUFFER struct buffer piece = {0};
    rsp_unescape(&piece, item->body, item->body_length);
    pid_t pid = tracker_process(&stream->worker->remains->ledger.tracker);
    const char *at = buffer_text(&piece);
    for (struct listed_library library = {0}; library_list_next(&at, &library); replace(&library.name, NULL)) {
        AUTO_FREE char *file = library.name[0] == '/' ? NULL : process_mapped_file(pid, library.address);
        AUTO_FREE char *hex = file ? hex_encode(file, strlen(file)) : NULL;
        if (file)
            tell_relay(stream, "located:", xformat("%jx:%s", (uintmax_t)library.address, hex));
    }
}

static void pass_to_gdb(struct stream *stream, const struct rsp_item *item, const char *rewritten) {
    struct remains *remains = stream->worker->remains;
    struct buffer packet = {0};
    /* What the program printed before it stopped goes first. */
    if (remains->ledger.tracker.running)
        stream_drain(stream);
    if (!ledger_from_server(&remains->ledger, item))
        return;
    if (rsp_is_stop(item))
        ledger_park_calls(&remains->ledger, &stream->to_server);
    if (!remains->ledger.target)
        backend_let_go(&stream->fifos);
    else if (stream->fifos.requests < 0 && rsp_packet(item, "OK;"))
        backend_hold(&stream->fifos, remains->server);
    if (stream->relayed && (rsp_packet(item, "l") || rsp_packet(item, "m")) && strstr(item->body, " l_ld="))
        locate_libraries(stream, item);
    ahead_from_server(&stream->ahead, &remains->ledger.tracker, item, &packet, &stream->to_server);
    if (rewritten)
        rsp_add_packet(&packet, "%s", rewritten);
    else if (!interrupt_from_server(&stream->interrupt, &remains->ledger, item, &packet))
        buffer_add(&packet, item->raw, item->raw_length);
    send_to_gdb(stream, &packet);
}

/* Answers the server from the table that the relay sent, where that has the very name. */
static bool answer_symbol(struct stream *stream, const struct rsp_item *item) {
    const char *name = rsp_packet(item, "qSymbol:");
    if (name && symbols_is_name(name) && stream->asked.count < MAX_SYMBOLS)
        strv_add_unique(&stream->asked, name);
    const char *address = name ? symbols_get(&stream->answers, name) : NULL;
    if (address && !stream->worker->remains->ledger.tracker.no_acks)
        buffer_add_char(&stream->to_server, '+');
    if (address)
        rsp_add_packet(&stream->to_server, "qSymbol:%s:%s", address, name);
    if (!name) {
        tell_relay(stream, "asked:", strv_join(&stream->asked, ","));
        stream->in_round = false;
    }
    return address != NULL;
}

static void take_from_server(struct stream *stream, const struct rsp_item *item) {
    struct ledger *ledger = &stream->worker->remains->ledger;
    if (ledger->target && rsp_lists_driver(item))
        driver_locate(ledger);
    CLEANUP(ruling_free) struct ruling ruling = stream->cpu_only ? mask_from_server(ledger, item) : (struct ruling){0};
    if (ruling.answer) {
        buffer_add_text(&stream->to_server, ledger->tracker.no_acks ? "" : "+");
        rsp_add_packet(&stream->to_server, "%s", ruling.answer);
    } else if (!(stream->in_round && item->kind == RSP_PACKET && answer_symbol(stream, item))) {
        pass_to_gdb(stream, item, ruling.rewritten);
    }
}

static void read_server(struct stream *stream) {
    struct remains *remains = stream->worker->remains;
    struct rsp_item item;
    if (buffer_read(&stream->from_server.in, remains->our_end) <= 0)
        lose_server(stream);
    while (rsp_take(&stream->from_server, &item)) {
        if (item.kind == RSP_NOISE) {
            add_output(stream, item.raw, item.raw_length, true);
        } else if (stream->server == SERVER_STARTING) {
            if (item.kind == RSP_PACKET) {
                buffer_add_char(&stream->to_server, '+');
                read_messages(stream);
                buffer_clear(&stream->last_words);
                stream->server = SERVER_ANSWERS;
            }
        } else {
            take_from_server(stream, &item);
        }
    }
}

static void take_from_agent(struct stream *stream) {
    struct frame frame;
    int r = 0;
    while ((r = frame_take(&stream->worker->input, &frame)) > 0)
        if (frame.type == FRAME_CONNECT)
            stream->connected = true;
        else if (frame.type == FRAME_STOP)
            replace(&stream->stop_reason, xstrndup(frame.data, min_size(frame.length, 64)));
        else if (frame.type == FRAME_DATA)
            buffer_add(stream->stdio ? &stream->stdio->from_host : &stream->from_gdb.in, frame.data, frame.length);
    if (r < 0)
        lose_agent(stream);
}

static void take_signals(struct stream *stream) {
    if (keeper_told_to_end(stream->signals)) {
        stream->told_to_end = true;
        end(stream, "stopped");
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == stream->worker->remains->server) {
            stream->server_status = status;
            /* Its last packet may still wait in the socket. */
            if (wait_for(stream->worker->remains->our_end, POLLIN, 0) == 0)
                read_server(stream);
            lose_server(stream);
        } else if (stream->stdio && pid == stream->stdio->child) {
            stream->stdio->exit_code = spawn_exit_code(status);
            stream->stdio->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            end(stream, CHILD_EXITED);
        }
}

static void read_board_gdb(struct stream *stream) {
    if (stream->dial.listener >= 0)
        dial_accept(&stream->dial);
    else if (buffer_read(&stream->from_gdb.in, stream->dial.ours) <= 0)
        closep(&stream->dial.ours);
}

/* Typed lines belong to gdb, unless the program is waiting for one. Returns when to look again. */
static int64_t look_for_reader(struct stream *stream) {
    const struct remains *remains = stream->worker->remains;
    if (!stream->relayed || !remains->ledger.tracker.running || !json_get_flag(stream->worker->request, "interactive"))
        return NO_DEADLINE;
    if (now_ms() >= stream->next_look_for_reader) {
        stream->next_look_for_reader = now_ms() + READER_INTERVAL_MS;
        if (stream->to_agent.length < BACKLOG && terminal_has_reader(remains->server))
            tell_relay(stream, "reading", NULL);
    }
    return stream->next_look_for_reader;
}

static short events(bool readable, const struct buffer *pending) {
    return (short)((readable ? POLLIN : 0) | (pending && pending->length ? POLLOUT : 0));
}

void stream_pump(struct stream *stream, int64_t deadline) {
    const char *reason_before = stream->end_reason;
    int server = stream->worker->remains->our_end;
    enum { SIGNALS, AGENT, SERVER, TERMINAL, MESSAGES, BOARD_GDB, CHILD };
    struct pollfd fds[CHILD + STDIO_FDS];
    take_from_agent(stream);
    take_from_gdb(stream);
    if (stream->stdio)
        stdio_prepare(stream->stdio, fds + CHILD);
    int64_t wake = look_for_reader(stream);
    if (buffer_send(&stream->to_server, server) < 0)
        lose_server(stream);
    if (buffer_send(&stream->to_agent, AGENT_FD) < 0) {
        buffer_clear(&stream->to_agent);
        lose_agent(stream);
    }
    if (buffer_send(&stream->to_board_gdb, stream->dial.ours) < 0)
        buffer_clear(&stream->to_board_gdb);
    if (stream->end_reason != reason_before)
        return;

    bool room = stream->to_agent.length < BACKLOG && !stream->held;
    bool takes_input = stream->to_server.length < BACKLOG && stream->from_gdb.in.length < (size_t)2 * RSP_LIMIT;
    bool takes_packets = stream->to_agent.length + stream->to_board_gdb.length < (size_t)16 * BACKLOG;
    bool takes_frames = !stream->stdio || stream->stdio->from_host.length < 4 * (size_t)FRAME_LIMIT;
    fds[SIGNALS] = (struct pollfd){stream->signals, POLLIN, 0};
    short of_agent =
        events(!stream->agent_gone && ((takes_input && takes_frames) || stream->end_reason), &stream->to_agent);
    fds[AGENT] = (struct pollfd){of_agent || !stream->agent_gone ? AGENT_FD : -1, of_agent, 0};
    fds[SERVER] = (struct pollfd){stream->server == SERVER_ABSENT || stream->server_gone ? -1 : server,
                                  events(takes_packets, &stream->to_server), 0};
    fds[TERMINAL] = (struct pollfd){stream->terminal.master, events(room, NULL), 0};
    fds[MESSAGES] = (struct pollfd){stream->messages, events(room, NULL), 0};
    fds[BOARD_GDB] = (struct pollfd){stream->dial.listener >= 0 ? stream->dial.listener : stream->dial.ours,
                                     events(takes_input, &stream->to_board_gdb), 0};
    poll(fds, stream->stdio ? COUNT(fds) : CHILD, poll_timeout(wake < deadline ? wake : deadline));
    if (fds[MESSAGES].revents)
        read_messages(stream);
    if (fds[TERMINAL].revents)
        read_terminal(stream);
    if (fds[SERVER].revents & ~POLLOUT)
        read_server(stream);
    if (fds[BOARD_GDB].revents & ~POLLOUT)
        read_board_gdb(stream);
    if (stream->stdio)
        stdio_serve(stream->stdio, fds + CHILD);
    if (fds[AGENT].revents & ~POLLOUT && buffer_read(&stream->worker->input, AGENT_FD) <= 0)
        lose_agent(stream);
    if (fds[SIGNALS].revents)
        take_signals(stream);
    take_from_agent(stream);
}

bool stream_turn(struct stream *stream, int64_t deadline) {
    if (!stream->end_reason)
        stream_pump(stream, deadline);
    return !stream->end_reason;
}

void stream_explain_server(struct stream *stream) {
    AUTO_STRV struct strv lines = {0};
    pid_t server = stream->worker->remains->server;
    /* Its connection closes a moment before it can be reaped. */
    for (int i = 0; i < 100 && stream->server_status < 0 && waitpid(server, &stream->server_status, WNOHANG) == 0; i++)
        usleep(1000);
    stream_drain(stream);
    if (!stream->end_reason)
        strv_add(&lines, "it did not answer in time");
    strv_split(&lines, buffer_text(&stream->last_words), "\r\n");
    if (stream->server_status >= 0 && WIFSIGNALED(stream->server_status))
        strv_format(&lines, "it died of signal %d (%s)", WTERMSIG(stream->server_status),
                    strsignal(WTERMSIG(stream->server_status)));
    stream->detail = lines.count ? strv_join(&lines, "; ") : xstrdup("it exited without a word");
}

static pid_t spawn_server(struct stream *stream, struct spawn *how) {
    struct remains *remains = stream->worker->remains;
    AUTO_CLOSE int connection = remains->server_end;
    int messages[2];
    if (pipe2(messages, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int theirs = messages[1];
    stream->messages = messages[0];
    set_nonblocking(stream->messages);
    how->fds[STDIN_FILENO] = how->fds[STDOUT_FILENO] = connection;
    how->fds[STDERR_FILENO] = theirs;
    how->own_session = how->steadfast = true;
    return spawn(how);
}

bool stream_start_server(struct stream *stream, struct spawn how, pid_t target) {
    struct remains *remains = stream->worker->remains;
    pid_t pid = spawn_server(stream, &how);
    if (pid < 0) {
        stream->detail = xformat("cannot run %s: %s", how.argv[0], strerror(-pid));
        end(stream, "server-exited");
        return false;
    }
    remains->server = pid;
    remains->ledger.target = stream->gate.admitted = target;
    snprintf(remains->server_path, sizeof remains->server_path, "%s", how.argv[0]);

    /* A packet that changes nothing. The server answers it once it holds the program. */
    stream->server = SERVER_STARTING;
    rsp_add_packet(&stream->to_server, "vMustReplyEmpty");
    int64_t deadline = now_ms() + START_TIMEOUT_MS;
    while (stream->server == SERVER_STARTING && now_ms() < deadline && stream_turn(stream, deadline))
        continue;
    if (stream->server == SERVER_ANSWERS)
        return true;
    stream_explain_server(stream);
    end(stream, "server-exited");
    return false;
}
