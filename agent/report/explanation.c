#include "report/report.h"

struct cause {
    const struct check *check;
    int score;
    bool harmless;
    struct strv signs;
};
typedef VEC(struct cause) cause_list;

/* A program can use the GPU's counters with no profiler installed. */
static const json_t *board_check(const json_t *report, const struct check *check) {
    const json_t *found = report_check(report, check->id);
    return check->area == AREA_TOOLS && state_from_name(json_get_text(found, "state")) == STATE_SKIP ? NULL : found;
}

/* The message proposes and the board decides: a check that fails there outranks any that does not. */
static int score_of(const struct sign *sign, size_t place, bool has_board, const json_t *state) {
    static const int by_state[] = {[STATE_SKIP] = -20, [STATE_PASS] = -20, [STATE_WARN] = 10, [STATE_FAIL] = 20};
    int kind = sign->harmless ? -200 : (int)sign->rank;
    return kind - (int)place +
           (state                ? by_state[state_from_name(json_get_text(state, "state"))]
            : has_board && place ? by_state[STATE_PASS]
                                 : 0);
}

static void add_suspects(cause_list *causes, const struct pattern *pattern, const json_t *report) {
    const struct sign *sign = pattern->sign;
    for (size_t place = 0; place < MAX_SUSPECTS && sign->suspects[place]; place++) {
        const struct check *check = catalogue_find(sign->suspects[place]);
        const json_t *state = board_check(report, check);
        enum state known = state_from_name(json_get_text(state, "state"));
        /* The usual cause is always named, if only to be ruled out. Rarer ones are named while they are possible. */
        if (place > 0 &&
            (known <= STATE_PASS || (report && !state && (check->area == AREA_HOST || check->area == AREA_CONTAINER))))
            continue;
        struct cause *cause = NULL;
        VEC_FOREACH(each, *causes)
            if (each->check == check)
                cause = each;
        int score = score_of(sign, place, report, state);
        if (!cause) {
            cause = VEC_ADD(*causes);
            *cause = (struct cause){.check = check, .score = score, .harmless = sign->harmless != NULL};
        }
        cause->score = score > cause->score ? score : cause->score;
        strv_add(&cause->signs, pattern->text);
    }
}

static int compare_causes(const void *left, const void *right) {
    const struct cause *a = left;
    const struct cause *b = right;
    if (a->score != b->score)
        return b->score - a->score;
    return a->signs.count != b->signs.count ? (int)b->signs.count - (int)a->signs.count : (int)(a->check - b->check);
}

static json_t *general_fix(const struct check *check, enum state state) {
    if (state <= STATE_PASS)
        return json_pack("{sss[s]}", "advice",
                         "The log may be older, or from another account or a container. A trial there settles it.",
                         "commands", "jetson-debug check --prove");
    return json_pack(check->command ? "{sss[s]}" : "{sss[]}", "advice", check->cure, "commands", check->command);
}

static json_t *cause_json(const struct cause *cause, const json_t *report) {
    const json_t *check = board_check(report, cause->check);
    enum state state = state_from_name(json_get_text(check, "state"));
    json_t *fix = json_object_get(check, "fix");
    json_t *evidence = json_array();
    if (check)
        json_array_append_new(evidence, json_text(json_get_text_or(check, "summary", "")));
    if (state >= STATE_WARN)
        json_array_extend(evidence, json_object_get(check, "evidence"));
    return json_pack("{sssssssosbsoso}", "check", cause->check->id, "summary", cause->check->cause, "state",
                     state_name(state), "signs", json_texts(&cause->signs), "harmless", cause->harmless, "evidence",
                     evidence, "fix", json_is_object(fix) ? json_incref(fix) : general_fix(cause->check, state));
}

/* How often a sign came other than as part of a longer one, which tells more. */
static uint64_t own_count(const struct sign_scanner *scanner, const struct pattern *pattern) {
    uint64_t count = pattern->count;
    VEC_FOREACH(other, scanner->patterns)
        if (count && other != pattern && pattern->kind != PATTERN_NUMBER && !other->sign->harmless &&
            strstr(other->letters, pattern->letters))
            count -= min_size(count, other->count);
    return count;
}

json_t *explanation_make(const struct sign_scanner *scanner, const json_t *report) {
    AUTO_VEC cause_list causes = {0};
    json_t *harmless = json_array();
    VEC_FOREACH(pattern, scanner->patterns) {
        if (!own_count(scanner, pattern) || pattern->count < pattern->sign->at_least)
            continue;
        add_suspects(&causes, pattern, report);
        if (pattern->sign->harmless)
            json_array_append_new(harmless, json_pack("{sssIss}", "sign", pattern->text, "count",
                                                      (json_int_t)pattern->count, "why", pattern->sign->harmless));
    }
    if (causes.count)
        qsort(causes.items, causes.count, sizeof *causes.items, compare_causes);
    json_t *ranked = json_array();
    VEC_FOREACH(cause, causes) {
        json_array_append_new(ranked, cause_json(cause, report));
        strv_free(&cause->signs);
    }
    return json_pack("{sisbsoso}", "schema", 1, "board_checked", report != NULL, "causes", ranked, "harmless",
                     harmless);
}

void explanation_text(const json_t *explanation, struct text_style style, struct buffer *out) {
    size_t shown = 0;
    JSON_FOREACH(item, json_object_get(explanation, "causes")) {
        if (json_get_flag(item, "harmless"))
            continue;
        enum state state = state_from_name(json_get_text(item, "state"));
        AUTO_STRV struct strv seen = {0};
        json_get_texts(item, "signs", &seen);
        AUTO_FREE char *list = strv_join(&seen, "\", \"");
        buffer_format(out, "%zu. %s (%s)%s\n", ++shown, json_get_text(item, "summary"), json_get_text(item, "check"),
                      state >= STATE_WARN   ? ": the board confirms it"
                      : state <= STATE_PASS ? ": the usual cause, but not so on this board now"
                                            : "");
        text_add_safely(out, "         The log has \"", list, "\"\n");
        text_add_details(item, style, out);
    }
    JSON_FOREACH(item, json_object_get(explanation, "harmless"))
        buffer_format(out, "Harmless: \"%s\" (%lld times). %s\n", json_get_text(item, "sign"),
                      json_get_number(item, "count"), json_get_text(item, "why"));
    if (!shown)
        buffer_add_text(out, "No known error is in this text. 'jetson-debug check' examines the board itself.\n");
    else if (!json_get_flag(explanation, "board_checked"))
        buffer_add_text(out,
                        "\nThis machine has no GPU, so the order is the usual one. --board BOARD asks your board.\n");
}
