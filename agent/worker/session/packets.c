#include "packets.h"

#include <signal.h>

#include "base/io.h"
#include "base/text.h"
#include "for_relay.h"
#include "worker/attach/detach.h"
#include "worker/attach/driver.h"
#include "worker/attach/mask.h"

/* True when the item is dealt with. */
static bool take_interrupt(struct server_link *link, const struct rsp_item *item, struct buffer *answer) {
    const struct cleanup *cleanup = link->cleanup;
    int signal = 0;
    link->has_attached |= cleanup->ledger.target || link->is_held;
    bool taken = interrupt_from_gdb(&link->interrupt, &cleanup->ledger, item, answer, &signal);
    /* gdb may have gone on to another process, or a fork of this one. One that the server does not hold is not ours. */
    pid_t pid = cleanup->ledger.target ? cleanup->ledger.target : tracker_process(&cleanup->ledger.tracker);
    if (signal && detach_holder(pid, cleanup->server)) {
        kill(pid, signal);
    } else if (signal) {
        link->interrupt = (struct interrupt){0};
        /* A launched program's process group is its own, so the server may have its way. */
        taken &= link->has_attached || item->kind != RSP_INTERRUPT;
    }
    return taken;
}

static void tell_user(struct server_link *link, const char *text) {
    AUTO_FREE char *line = xformat("jetson-debug: %s\n", text);
    link_add_output(link, line, strlen(line), false);
}

/* For a talk of our own, with nothing left in the queue. */
static int line_to_server(struct server_link *link) {
    write_all(link->cleanup->our_end, link->to_server.data, link->to_server.length);
    buffer_clear(&link->to_server);
    return link->cleanup->our_end;
}

/* The signals that gdb lets pass count for its next process too. */
static bool detach_now(struct server_link *link) {
    struct cleanup *cleanup = link->cleanup;
    bool detached = detach_for_gdb(&cleanup->ledger, line_to_server(link));
    if (detached)
        backend_let_go(&link->fifos);
    ledger_add_packet(&cleanup->ledger, &link->to_server,
                      link->gate.passed_signals ? link->gate.passed_signals : "QPassSignals:", "");
    return detached;
}

static struct ruling rule(struct server_link *link, const struct rsp_item *item) {
    const struct surroundings *place = &link->loop->worker->place;
    struct ledger *ledger = &link->cleanup->ledger;
    if (place->target_root && (rsp_packet(item, "vRun") || rsp_packet(item, "R")))
        return (struct ruling){.refusal = "this server has more rights than the container, so it starts nothing there"};
    /* The server may not join the process's mounts, and sees the same programs and libraries in its own. */
    if ((place->own_mounts || link->loop->worker->asked->host_folders.count) && rsp_packet(item, "vFile:setfs:"))
        return (struct ruling){.rewritten = xstrdup("vFile:setfs:0")};
    if (link->is_held &&
        (rsp_packet(item, "vRun") || rsp_packet(item, "R") || is_monitor_command(item, GDB_FORBID_KILL)))
        return (struct ruling){.refusal = "gdb cannot start this program as its launcher or its unit does. To start it "
                                          "again, quit and repeat the command"};
    /* So gdb treats it as a program that it has started, and ends it when it quits. */
    if (link->is_held && rsp_packet(item, "qAttached"))
        return (struct ruling){.answer = xstrdup("0")};
    if (rsp_packet(item, "vKill") || streq(item->body, "k"))
        link_give_advice(link);
    struct ruling ruling = gate_rule(&link->gate, ledger, item);
    if (ruling.refusal || ruling.answer || ruling.rewritten || ruling.detaches || !ledger->target)
        return ruling;
    if (!link->gate.may_kill && cuda_finalizes(item, ledger->initialize) &&
        detach_keep_backend(ledger, line_to_server(link)))
        ruling.answer = xstrdup("00000000");
    else if ((ruling.rewritten = ledger_unwind_crash(ledger, item, &link->to_server)))
        tell_user(link, "the function that was called has crashed, so the thread goes on from where it was before");
    else if (link->cpu_only)
        mask_from_gdb(ledger, item, &ruling);
    return ruling;
}

/* One that we have changed has no raw form. */
static struct rsp_item changed(const struct rsp_item *item, char *body) {
    return body ? (struct rsp_item){.kind = RSP_PACKET, .body = body, .body_length = strlen(body)} : *item;
}

/* Gives the answer, if the packet does not reach the server. */
static char *pass_to_server(struct server_link *link, const struct rsp_item *item) {
    AUTO_FREE char *signals = interrupt_edit_signals(item);
    struct rsp_item passed = changed(item, signals);
    CLEANUP(ruling_free) struct ruling ruling = rule(link, &passed);
    passed = changed(&passed, ruling.rewritten);
    if (ruling.detaches)
        return xstrdup(detach_now(link) ? "OK" : "E01");
    if (ruling.refusal)
        tell_user(link, ruling.refusal);
    if (ruling.answer)
        return TAKE(ruling.answer);
    if (ruling.refusal || !ledger_from_gdb(&link->cleanup->ledger, &passed, &link->to_server))
        return xstrdup("E01");
    if (link->driver == DRIVER_LOADED && rsp_resumes(&passed) && driver_finish_start(link->cleanup->held))
        link->driver = DRIVER_STARTED;
    if (passed.raw)
        buffer_add(&link->to_server, passed.raw, passed.raw_length);
    else
        rsp_add_packet(&link->to_server, "%s", passed.body);
    link->relay.next_look_for_reader = now_ms() + READER_INTERVAL_MS;
    return NULL;
}

void packets_from_gdb(struct server_link *link) {
    const struct ledger *ledger = &link->cleanup->ledger;
    struct rsp_item item;
    while (link->state == SERVER_ANSWERS && !link->loop->end_reason && !link->relay.waiting &&
           rsp_take(&link->from_gdb, &item)) {
        struct buffer answer = {0};
        AUTO_FREE char *body = NULL;
        if (item.kind == RSP_PACKET)
            link_release_output(link);
        if (rsp_notice(&item, RSP_OURS)) {
            relay_take_notice(link, rsp_notice(&item, RSP_OURS));
        } else if (!relay_has_asked(&link->relay, &item) && !take_interrupt(link, &item, &answer) &&
                   (body = pass_to_server(link, &item))) {
            buffer_add_text(&answer, ledger->tracker.no_acks ? "" : "+");
            rsp_add_packet(&answer, "%s", body);
        }
        link->relay.owed &= !answer.length;
        if (answer.length)
            link_send_to_gdb(link, &answer);
    }
}

static void pass_to_gdb(struct server_link *link, const struct rsp_item *item, const char *rewritten) {
    struct cleanup *cleanup = link->cleanup;
    struct buffer packet = {0};
    /* What the program printed before it stopped goes first. */
    if (cleanup->ledger.tracker.running)
        link_drain(link);
    if (!ledger_from_server(&cleanup->ledger, item))
        return;
    if (cleanup->ledger.tracker.exited)
        link_give_advice(link);
    if (rsp_is_stop(item))
        ledger_park_calls(&cleanup->ledger, &link->to_server);
    if (!cleanup->ledger.target)
        backend_let_go(&link->fifos);
    else if (link->fifos.requests < 0 && rsp_packet(item, "OK;"))
        backend_hold(&link->fifos, cleanup->server);
    relay_annotate(link, item, &packet);
    if (rewritten)
        rsp_add_packet(&packet, "%s", rewritten);
    else if (!interrupt_from_server(&link->interrupt, &cleanup->ledger, item, &packet))
        buffer_add(&packet, item->raw, item->raw_length);
    link_send_to_gdb(link, &packet);
}

void packets_from_server(struct server_link *link, const struct rsp_item *item) {
    struct ledger *ledger = &link->cleanup->ledger;
    if (ledger->target && rsp_lists_driver(item))
        driver_locate(ledger);
    if (link->is_held && link->driver == DRIVER_ABSENT && rsp_lists_driver(item))
        link->driver = DRIVER_LOADED;
    CLEANUP(ruling_free) struct ruling ruling = link->cpu_only ? mask_from_server(ledger, item) : (struct ruling){0};
    if (ruling.answer) {
        buffer_add_text(&link->to_server, ledger->tracker.no_acks ? "" : "+");
        rsp_add_packet(&link->to_server, "%s", ruling.answer);
    } else if (!relay_answer_symbol(link, item)) {
        pass_to_gdb(link, item, ruling.rewritten);
    }
}
