#include "server_process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "for_relay.h"
#include "packets.h"
#include "worker/attach/detach.h"

enum { START_TIMEOUT_MS = 10000 };

void server_give_up(struct server_link *link, const char *detail) {
    replace(&link->detail, xstrdup(detail));
    loop_end(link->loop, "server-exited");
}

static void lose_server(struct server_link *link) {
    if (!link->gone)
        detach_freeze(&link->cleanup->ledger, link->cleanup->server);
    link->gone = true;
    buffer_clear(&link->to_server);
    loop_end(link->loop, "server-exited");
}

static void read_server(struct server_link *link) {
    struct cleanup *cleanup = link->cleanup;
    struct rsp_item item;
    if (buffer_read(&link->from_server.in, cleanup->our_end) <= 0)
        lose_server(link);
    while (rsp_take(&link->from_server, &item)) {
        if (item.kind == RSP_NOISE) {
            link_add_output(link, item.raw, item.raw_length, true);
        } else if (link->state == SERVER_STARTING) {
            if (item.kind == RSP_PACKET) {
                buffer_add_char(&link->to_server, '+');
                link_read_messages(link);
                buffer_clear(&link->last_words);
                link->state = SERVER_ANSWERS;
            }
        } else {
            packets_from_server(link, &item);
        }
    }
}

static void read_board_gdb(struct server_link *link) {
    if (link->dial.listener >= 0)
        dial_accept(&link->dial);
    else if (buffer_read(&link->from_gdb.in, link->dial.ours) <= 0)
        closep(&link->dial.ours);
}

static int64_t advance(void *owner) {
    struct server_link *link = owner;
    packets_from_gdb(link);
    int64_t wake = relay_look_for_reader(link);
    if (buffer_send(&link->to_server, link->cleanup->our_end) < 0)
        lose_server(link);
    if (buffer_send(&link->to_board_gdb, link->dial.ours) < 0)
        buffer_clear(&link->to_board_gdb);
    return wake;
}

enum { MESSAGES, TERMINAL, SERVER, BOARD_GDB };

static bool watch(void *owner, struct pollfd fds[PART_FDS]) {
    const struct server_link *link = owner;
    const struct loop *loop = link->loop;
    bool room = loop->to_agent.length < BACKLOG && (!link->relay.full || loop->agent_gone);
    bool takes_input = link->to_server.length < BACKLOG && link->from_gdb.in.length < (size_t)2 * RSP_LIMIT;
    bool takes_packets = loop->to_agent.length + link->to_board_gdb.length < (size_t)16 * BACKLOG;
    fds[MESSAGES] = (struct pollfd){link->messages, poll_events(room, NULL), 0};
    fds[TERMINAL] = (struct pollfd){link->terminal.master, poll_events(room && link_has_room(link), NULL), 0};
    fds[SERVER] = (struct pollfd){link->state == SERVER_ABSENT || link->gone ? -1 : link->cleanup->our_end,
                                  poll_events(takes_packets, &link->to_server), 0};
    fds[BOARD_GDB] = (struct pollfd){link->dial.listener >= 0 ? link->dial.listener : link->dial.ours,
                                     poll_events(takes_input, &link->to_board_gdb), 0};
    return takes_input;
}

static void serve(void *owner, const struct pollfd fds[PART_FDS]) {
    if (fds[MESSAGES].revents)
        link_read_messages(owner);
    if (fds[TERMINAL].revents)
        link_read_terminal(owner);
    if (fds[SERVER].revents & ~POLLOUT)
        read_server(owner);
    if (fds[BOARD_GDB].revents & ~POLLOUT)
        read_board_gdb(owner);
}

static void reaped(void *owner, pid_t pid, int status) {
    struct server_link *link = owner;
    if (pid != link->cleanup->server)
        return;
    link->status = status;
    /* Its last packet may still wait in the socket. */
    if (wait_for(link->cleanup->our_end, POLLIN, 0) == 0)
        read_server(link);
    lose_server(link);
}

const struct loop_part server_part = {advance, watch, serve, reaped};

void server_explain_end(struct server_link *link) {
    AUTO_STRV struct strv lines = {0};
    pid_t server = link->cleanup->server;
    /* Its connection closes a moment before it can be reaped. */
    for (int i = 0; i < 100 && link->status < 0 && waitpid(server, &link->status, WNOHANG) == 0; i++)
        usleep(1000);
    link_drain(link);
    if (!link->loop->end_reason)
        strv_add(&lines, "it did not answer in time");
    strv_split(&lines, buffer_text(&link->last_words), "\r\n");
    if (link->status >= 0 && WIFSIGNALED(link->status))
        strv_format(&lines, "it died of signal %d (%s)", WTERMSIG(link->status), strsignal(WTERMSIG(link->status)));
    link->detail = lines.count ? strv_join(&lines, "; ") : xstrdup("it exited without a word");
}

static pid_t spawn_server(struct server_link *link, struct spawn *how) {
    struct cleanup *cleanup = link->cleanup;
    AUTO_CLOSE int connection = cleanup->server_end;
    int messages[2];
    if (pipe2(messages, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int theirs = messages[1];
    link->messages = messages[0];
    set_nonblocking(link->messages);
    how->fds[STDIN_FILENO] = how->fds[STDOUT_FILENO] = connection;
    how->fds[STDERR_FILENO] = theirs;
    how->own_session = how->steadfast = true;
    return spawn(how);
}

bool server_start(struct server_link *link, struct spawn how, pid_t target) {
    struct cleanup *cleanup = link->cleanup;
    pid_t pid = spawn_server(link, &how);
    if (pid < 0) {
        link->detail = xformat("cannot run %s: %s", how.argv[0], strerror(-pid));
        loop_end(link->loop, "server-exited");
        return false;
    }
    cleanup->server = pid;
    cleanup->ledger.target = link->gate.admitted = target;
    snprintf(cleanup->server_path, sizeof cleanup->server_path, "%s", how.argv[0]);

    /* A packet that changes nothing. The server answers it once it holds the program. */
    link->state = SERVER_STARTING;
    rsp_add_packet(&link->to_server, "vMustReplyEmpty");
    int64_t deadline = now_ms() + START_TIMEOUT_MS;
    while (link->state == SERVER_STARTING && now_ms() < deadline && loop_goes_on(link->loop, deadline))
        continue;
    if (link->state == SERVER_ANSWERS)
        return true;
    server_explain_end(link);
    loop_end(link->loop, "server-exited");
    return false;
}
