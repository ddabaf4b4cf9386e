#include "for_relay.h"

#include "base/io.h"
#include "base/text.h"
#include "rsp/libraries.h"
#include "rsp/ranges.h"

void relay_take_notice(struct server_link *link, const char *notice) {
    const char *table = after_prefix(notice, "symbols:");
    const char *input = after_prefix(notice, "input:");
    AUTO_BUFFER struct buffer line = {0};
    if (streq(notice, "hello")) {
        link->relay.present = true;
    } else if (streq(notice, "ahead")) {
        link->relay.reads_ahead = true;
    } else if (streq(notice, "wait")) {
        link->relay.waiting = link->relay.owed;
    } else if (streq(notice, "hold") || streq(notice, "flow")) {
        link->relay.full = streq(notice, "hold");
    } else if (table) {
        symbols_free(&link->relay.answers);
        strv_free(&link->relay.asked);
        symbols_parse(&link->relay.answers, table);
        link->relay.in_round = true;
    } else if (input && link->terminal.master >= 0 && hex_decode(&line, input)) {
        terminal_type(&link->terminal, &line);
    }
}

bool relay_has_asked(struct relay_state *relay, const struct rsp_item *item) {
    AUTO_FREE char *expected = relay->offset ? xformat("%zu", relay->offset) : NULL;
    const char *piece = relay->reads_ahead ? rsp_packet(item, "vCUDARetr;") : NULL;
    if (piece && relay->fetching)
        return true;
    relay->verified |= piece && streq(piece, expected);
    if (piece)
        relay->ends_in_nul = item->body_length > strlen(item->body);
    if (item->kind == RSP_PACKET) {
        relay->offset = piece ? relay->offset : 0;
        relay->fetching = false;
        relay->owed = true;
    }
    return false;
}

static void tell_ranges(struct relay_state *relay, int pid, struct buffer *to_relay) {
    AUTO_FREE char *maps = process_file(pid, "maps");
    char *ranges = ranges_describe(maps);
    if (!streq(ranges, relay->ranges))
        rsp_add_notice(to_relay, RSP_OURS "ranges:%s", ranges);
    replace(&relay->ranges, ranges);
}

static void read_ahead(struct relay_state *relay, const struct tracker *tracker, const struct rsp_item *item,
                       struct buffer *to_relay, struct buffer *to_server) {
    AUTO_BUFFER struct buffer piece = {0};
    if (item->kind != RSP_PACKET)
        return;
    relay->owed = relay->waiting = false;
    if (!relay->reads_ahead || !tracker->no_acks)
        return;
    if (rsp_is_stop(item))
        tell_ranges(relay, tracker_process(tracker), to_relay);
    if (!rsp_packet(item, "MP;"))
        return;
    rsp_unescape(&piece, item->body + strlen("MP;"), item->body_length - strlen("MP;"));
    relay->offset += piece.length;
    AUTO_FREE char *number = xformat("%zu", relay->offset);
    if ((relay->fetching = relay->verified))
        rsp_add_binary(to_server, "vCUDARetr;", number, strlen(number) + relay->ends_in_nul);
}

/* A relative name depends on where the program was when it opened the library. The kernel knows which file it got. */
static void locate_libraries(struct server_link *link, const struct rsp_item *item) {
    AUTO_BUFFER struct buffer piece = {0};
    rsp_unescape(&piece, item->body, item->body_length);
    pid_t pid = tracker_process(&link->cleanup->ledger.tracker);
    const char *at = buffer_text(&piece);
    for (struct listed_library library = {0}; library_list_next(&at, &library); replace(&library.name, NULL)) {
        AUTO_FREE char *file = library.name[0] == '/' ? NULL : process_mapped_file(pid, library.address);
        AUTO_FREE char *hex = file ? hex_encode(file, strlen(file)) : NULL;
        if (file)
            link_tell_relay(link, "located:", xformat("%jx:%s", (uintmax_t)library.address, hex));
    }
}

void relay_annotate(struct server_link *link, const struct rsp_item *item, struct buffer *to_gdb) {
    if (link->relay.present && (rsp_packet(item, "l") || rsp_packet(item, "m")) && strstr(item->body, " l_ld="))
        locate_libraries(link, item);
    read_ahead(&link->relay, &link->cleanup->ledger.tracker, item, to_gdb, &link->to_server);
}

bool relay_answer_symbol(struct server_link *link, const struct rsp_item *item) {
    if (!link->relay.in_round || item->kind != RSP_PACKET)
        return false;
    const char *name = rsp_packet(item, "qSymbol:");
    if (name && symbols_is_name(name) && link->relay.asked.count < MAX_SYMBOLS)
        strv_add_unique(&link->relay.asked, name);
    const char *address = name ? symbols_get(&link->relay.answers, name) : NULL;
    if (address && !link->cleanup->ledger.tracker.no_acks)
        buffer_add_char(&link->to_server, '+');
    if (address)
        rsp_add_packet(&link->to_server, "qSymbol:%s:%s", address, name);
    if (!name) {
        link_tell_relay(link, "asked:", strv_join(&link->relay.asked, ","));
        link->relay.in_round = false;
    }
    return address != NULL;
}

int64_t relay_look_for_reader(struct server_link *link) {
    const struct cleanup *cleanup = link->cleanup;
    if (!link->relay.present || !cleanup->ledger.tracker.running || !link->loop->worker->asked->interactive)
        return NO_DEADLINE;
    if (now_ms() >= link->relay.next_look_for_reader) {
        link->relay.next_look_for_reader = now_ms() + READER_INTERVAL_MS;
        if (link->loop->to_agent.length < BACKLOG && terminal_has_reader(cleanup->server))
            link_tell_relay(link, "reading", NULL);
    }
    return link->relay.next_look_for_reader;
}
