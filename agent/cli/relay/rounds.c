#include "rounds.h"

#include "base/file.h"
#include "base/text.h"

static void learn_names(struct rounds *rounds, const struct strv *names) {
    STRV_FOREACH(name, *names)
        if (symbols_is_name(*name) && rounds->known.count < MAX_SYMBOLS / 2)
            strv_add_unique(&rounds->known, *name);
}

void rounds_open(struct rounds *rounds, char *file) {
    AUTO_FREE char *text = NULL;
    rounds->file = file;
    file_read_text(file, 1 << 20, &text);
    AUTO_STRV struct strv names = strv_of(text, "\n");
    learn_names(rounds, &names);
}

void rounds_free(struct rounds *rounds) {
    free(rounds->file);
    strv_free(&rounds->known);
    strv_free(&rounds->asked);
    symbols_free(&rounds->answers);
    symbols_free(&rounds->last);
}

/* Asks for the next of the names that has no answer. False when none is left. */
static bool ask_gdb(struct rounds *rounds, struct ends *ends, const struct strv *names) {
    while (rounds->next < names->count && symbols_get(&rounds->answers, names->items[rounds->next]))
        rounds->next++;
    rounds->gdb_owes = rounds->next < names->count;
    if (rounds->gdb_owes)
        rsp_add_packet(&ends->to_gdb, "qSymbol:%s", names->items[rounds->next]);
    rounds->next = rounds->gdb_owes ? rounds->next + 1 : 0;
    return rounds->gdb_owes;
}

static bool repeats_last(const struct rounds *rounds, const struct strv *names) {
    const struct symbols *last = &rounds->last;
    for (size_t i = 0; i < names->count && i < last->names.count; i++)
        if (!streq(names->items[i], last->names.items[i]) ||
            !streq(symbols_get(&rounds->answers, names->items[i]), last->addresses.items[i]))
            return false;
    return names->count == last->names.count;
}

static void advance(struct rounds *rounds, struct ends *ends) {
    if (rounds->state == ROUND_COMPARING && !ask_gdb(rounds, ends, &rounds->last.names)) {
        rounds->state = repeats_last(rounds, &rounds->last.names) ? ROUND_NONE : ROUND_PREPARING;
        if (rounds->state == ROUND_NONE)
            rsp_add_packet(&ends->to_gdb, "OK");
    }
    if (rounds->state == ROUND_PREPARING && !ask_gdb(rounds, ends, &rounds->known)) {
        AUTO_FREE char *table = symbols_format(&rounds->answers);
        rsp_add_notice(&ends->to_board, RSP_OURS "symbols:%s", table);
        rsp_add_packet(&ends->to_board, "qSymbol::");
        strv_free(&rounds->asked);
        rounds->state = ROUND_REAL;
    }
}

static bool only_reads(const struct rsp_item *item) {
    static const char *const reads[] = {"m", "g", "p", "qXfer:libraries-svr4:read:", "qXfer:auxv:read:", "vFile:"};
    for (size_t i = 0; i < COUNT(reads); i++)
        if (rsp_packet(item, reads[i]))
            return true;
    return false;
}

bool rounds_from_gdb(struct rounds *rounds, struct ends *ends, const struct rsp_item *item) {
    if (rounds->gdb_owes && rsp_packet(item, "qSymbol:")) {
        symbols_put(&rounds->answers, rsp_packet(item, "qSymbol:"));
        rounds->gdb_owes = false;
        if (rounds->state == ROUND_REAL)
            return false;
    } else if (streq(item->body, "qSymbol::") && !ends->tracker.non_stop) {
        symbols_free(&rounds->answers);
        rounds->state = rounds->settled ? ROUND_COMPARING : ROUND_PREPARING;
    } else {
        rounds->settled &= only_reads(item);
        return false;
    }
    advance(rounds, ends);
    return true;
}

void rounds_from_board(struct rounds *rounds, const struct rsp_item *item) {
    if (rounds->state != ROUND_REAL || rounds->gdb_owes)
        return;
    rounds->gdb_owes = rsp_packet(item, "qSymbol:");
    if (rounds->gdb_owes)
        return;
    rounds->state = ROUND_NONE;
    rounds->settled = rounds->asked.count && repeats_last(rounds, &rounds->asked);
    symbols_free(&rounds->last);
    STRV_FOREACH(name, rounds->asked)
        if (symbols_get(&rounds->answers, *name)) {
            AUTO_FREE char *answer = xformat("%s:%s", symbols_get(&rounds->answers, *name), *name);
            symbols_put(&rounds->last, answer);
        }
    size_t before = rounds->known.count;
    learn_names(rounds, &rounds->asked);
    if (rounds->known.count > before) {
        AUTO_FREE char *text = strv_join(&rounds->known, "\n");
        file_write(rounds->file, 0600, text);
    }
}
