/* After each library gdb offers to look symbols up, and the server asks for the same twenty, a round trip each.
 *
 * A real round takes one trip: we ask gdb for every name that the server has ever wanted, and the worker answers from
 * that table. A name that is not in it comes back to gdb as usual. Nothing is guessed.
 *
 * A round is left out only at a fixed point: the last two real rounds had the same questions and answers, gdb has
 * sent nothing since that could change the server, and it has just given those answers once more. */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "relay.h"

static char *names_path(const struct relay *relay) {
    return path_under(relay->sysroot->folder, "symbols-1");
}

static void learn_names(struct relay *relay, const struct strv *names) {
    STRV_FOREACH(name, *names)
        if (symbols_is_name(*name) && relay->known_names.count < MAX_SYMBOLS / 2)
            strv_add_unique(&relay->known_names, *name);
}

void relay_symbols_load(struct relay *relay) {
    AUTO_FREE char *path = names_path(relay);
    AUTO_FREE char *text = NULL;
    AUTO_STRV struct strv names = {0};
    file_read_text(path, 1 << 20, &text);
    strv_split(&names, text, "\n");
    learn_names(relay, &names);
}

void relay_symbols_note(struct relay *relay, const struct rsp_item *item) {
    static const char *const only_reading[] = {
        "m", "g", "p", "qXfer:libraries-svr4:read:", "qXfer:auxv:read:", "vFile:"};
    for (size_t i = 0; i < COUNT(only_reading); i++)
        if (rsp_packet(item, only_reading[i]))
            return;
    relay->settled = false;
}

/* Waits for gdb's answer to a question. On the way gdb may read memory, on processors with function descriptors. */
static bool await_answer(struct relay *relay, struct rsp_item *answer) {
    while (relay_await_gdb(relay, answer)) {
        if (rsp_packet(answer, "qSymbol:"))
            return true;
        relay_pass_to_board(relay, answer);
        if (!relay_await_board(relay, answer))
            break;
        relay_pass_to_gdb(relay, answer);
    }
    return false;
}

static void ask_gdb(struct relay *relay, const struct strv *names, struct symbols *answers) {
    STRV_FOREACH(name, *names) {
        struct buffer question = {0};
        struct rsp_item answer;
        if (symbols_get(answers, *name))
            continue;
        rsp_add_packet(&question, "qSymbol:%s", *name);
        relay_send_to_gdb(relay, &question);
        if (!await_answer(relay, &answer))
            return;
        symbols_put(answers, rsp_packet(&answer, "qSymbol:"));
    }
}

static bool repeats_last_round(const struct relay *relay, const struct strv *names, const struct symbols *answers) {
    const struct symbols *last = &relay->last_round;
    for (size_t i = 0; i < names->count && i < last->names.count; i++)
        if (!streq(names->items[i], last->names.items[i]) ||
            !streq(symbols_get(answers, names->items[i]), last->addresses.items[i]))
            return false;
    return names->count == last->names.count;
}

static void remember_round(struct relay *relay, const struct symbols *answers) {
    relay->settled = relay->asked.count && repeats_last_round(relay, &relay->asked, answers);
    symbols_free(&relay->last_round);
    STRV_FOREACH(name, relay->asked) {
        AUTO_FREE char *answer =
            symbols_get(answers, *name) ? xformat("%s:%s", symbols_get(answers, *name), *name) : NULL;
        if (answer)
            symbols_put(&relay->last_round, answer);
    }
    size_t before = relay->known_names.count;
    learn_names(relay, &relay->asked);
    if (relay->known_names.count > before) {
        AUTO_FREE char *path = names_path(relay);
        AUTO_FREE char *text = strv_join(&relay->known_names, "\n");
        file_write(path, 0600, text);
    }
}

static void real_round(struct relay *relay, struct symbols *answers) {
    struct buffer start = {0};
    struct rsp_item item;
    ask_gdb(relay, &relay->known_names, answers);
    AUTO_FREE char *table = symbols_format(answers);
    rsp_add_notice(&start, RSP_OURS "symbols:%s", table);
    rsp_add_packet(&start, "qSymbol::");
    strv_free(&relay->asked);
    relay_send_to_board(relay, &start);
    while (relay_await_board(relay, &item)) {
        relay_pass_to_gdb(relay, &item);
        if (!rsp_packet(&item, "qSymbol:")) {
            remember_round(relay, answers);
            return;
        }
        if (!await_answer(relay, &item))
            return;
        symbols_put(answers, rsp_packet(&item, "qSymbol:"));
        relay_pass_to_board(relay, &item);
    }
}

void relay_symbol_round(struct relay *relay) {
    CLEANUP(symbols_free) struct symbols answers = {0};
    if (relay->settled)
        ask_gdb(relay, &relay->last_round.names, &answers);
    if (relay->settled && repeats_last_round(relay, &relay->last_round.names, &answers)) {
        struct buffer done = {0};
        rsp_add_packet(&done, "OK");
        relay_send_to_gdb(relay, &done);
    } else {
        real_round(relay, &answers);
    }
}
