#include "talk.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"

/* A server that is silent for the first of these has hung. Once it has spoken, it may be waiting for the GPU. */
enum { FIRST_ANSWER_MS = 1500, MOMENT_MS = 50 };

static bool await_packet(struct talk *talk, int64_t until) {
    while (!talk->lost) {
        while (rsp_take(&talk->reader, &talk->answer))
            if (talk->answer.kind == RSP_PACKET && ledger_from_server(talk->ledger, &talk->answer)) {
                if (!talk->ledger->tracker.no_acks)
                    send(talk->fd, "+", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
                return true;
            }
        bool heard = wait_for(talk->fd, POLLIN, until) == 0;
        talk->lost = now_ms() >= talk->deadline || (heard && buffer_read(&talk->reader.in, talk->fd) <= 0);
        if (!heard)
            break;
    }
    return false;
}

static void send_packet(struct talk *talk, struct buffer *packet) {
    /* The server may still wait for the acknowledgement that gdb owed it. A spare one does no harm. */
    if (!talk->ledger->tracker.no_acks)
        send(talk->fd, "+", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    talk->lost = talk->lost || buffer_send(packet, talk->fd) < 0;
    buffer_free(packet);
}

const char *talk_send(struct talk *talk, struct buffer *packet) {
    send_packet(talk, packet);
    return await_packet(talk, talk->deadline) ? talk->answer.body : NULL;
}

const char *talk_ask(struct talk *talk, const char *format, ...) {
    AUTO_FREE char *body = FORMATTED(format);
    struct buffer packet = {0};
    rsp_add_packet(&packet, "%s", body);
    return talk_send(talk, &packet);
}

static void stop(struct talk *talk) {
    const struct tracker *tracker = &talk->ledger->tracker;
    if (!tracker->running)
        return;
    /* gdb's interrupt is SIGINT, which a program can block, and which goes to its whole process group. */
    kill(talk->ledger->target, SIGSTOP);
    while (tracker->running && await_packet(talk, talk->deadline))
        continue;
    /* If something else stopped it first, this takes the SIGSTOP back. */
    kill(talk->ledger->target, SIGCONT);
}

bool talk_begin(struct talk *talk, struct ledger *ledger, int fd, bool trusted, int64_t deadline) {
    *talk = (struct talk){.ledger = ledger,
                          .fd = fd,
                          .deadline = trusted ? deadline : now_ms() + FIRST_ANSWER_MS,
                          .reader.has_runs = true};
    stop(talk);
    /* A server in the middle of a symbol look-up takes the next packet for its answer. */
    for (int i = 0; i < 32; i++)
        talk_ask(talk, "vMustReplyEmpty");
    /* An answer that was meant for gdb has put the others behind. This one can be told from theirs. */
    const char *answer = talk_ask(talk, "qC");
    while (answer && !after_prefix(answer, "QC") && !after_prefix(answer, "E"))
        answer = await_packet(talk, talk->deadline) ? talk->answer.body : NULL;
    talk->deadline = deadline;
    return !talk->lost;
}

void talk_end(struct talk *talk) {
    rsp_reader_free(&talk->reader);
}

void talk_dismiss(struct talk *talk) {
    shutdown(talk->fd, SHUT_WR);
    for (int64_t until = now_ms() + FIRST_ANSWER_MS; await_packet(talk, until);)
        continue;
}

bool talk_run(struct talk *talk) {
    struct tracker *tracker = &talk->ledger->tracker;
    struct buffer packet = {0};
    if (talk->lost || tracker->exited)
        return false;
    rsp_add_packet(&packet, "vCont;c");
    tracker->running = true;
    CALLS_FOREACH(call, talk->ledger)
        call->parked = false;
    send_packet(talk, &packet);
    for (int64_t until = now_ms() + MOMENT_MS; tracker->running && await_packet(talk, until);)
        continue;
    stop(talk);
    return !talk->lost && !tracker->exited;
}
