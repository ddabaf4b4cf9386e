#include "base/path.h"
#include "base/text.h"
#include "report/report.h"
#include "rules/rules.h"

struct cause {
    const struct check *check;
    int score;
    bool harmless;
    struct strv signs, notes;
};
typedef VEC(struct cause) cause_list;

/* A program can use the GPU's counters with no profiler installed. The check of the timeouts passes if they are on. */
static const json_t *board_check(const json_t *report, const struct check *check) {
    const json_t *found = streq(check->id, "gpu.timeouts") ? NULL : report_check(report, check->id);
    return check->area == AREA_TOOLS && state_from_name(json_get_text(found, "state")) == STATE_SKIP ? NULL : found;
}

static bool is_up_to_orin(const json_t *report) {
    struct version capability = json_get_version(json_object_get(report, "board"), "compute_capability");
    return capability.parts && capability.major < 10;
}

/* The message proposes and the board decides: a check that fails there outranks any that does not. */
static int score_of(const struct sign *sign, size_t place, bool is_open, const json_t *state) {
    static const int by_state[] = {[STATE_SKIP] = -20, [STATE_PASS] = -20, [STATE_WARN] = 10, [STATE_FAIL] = 20};
    int kind = sign->harmless ? -200 : (int)sign->rank;
    return kind - (int)place +
           (state     ? by_state[state_from_name(json_get_text(state, "state"))]
            : is_open ? 0
                      : by_state[STATE_PASS]);
}

static void add_suspects(cause_list *causes, const struct pattern *pattern, enum bearing bearing,
                         const json_t *report) {
    const struct sign *sign = pattern->sign;
    for (size_t place = 0; place < MAX_SUSPECTS && sign->suspects[place]; place++) {
        const struct check *check = catalogue_find(sign->suspects[place]);
        const json_t *state = board_check(report, check);
        enum state known = state_from_name(json_get_text(state, "state"));
        bool is_open = !report || (check->flags & PECULIAR ? is_up_to_orin(report) : place == 0);
        /* The usual cause is always named, if only to be ruled out. Rarer ones are named while they are possible. */
        if (place > 0 && (known <= STATE_PASS ||
                          (!is_open && !state && (check->area == AREA_HOST || check->area == AREA_CONTAINER))))
            continue;
        /* A container gets only the board's own libraries from NVIDIA's runtime. */
        AUTO_FREE char *package = rules_package_of(pattern->library, (struct version){0});
        if (place > 0 && check->area == AREA_CONTAINER && pattern->library && !after_prefix(package, "nvidia-l4t-"))
            continue;
        struct cause *cause = NULL;
        VEC_FOREACH(each, *causes)
            if (each->check == check)
                cause = each;
        int score = score_of(sign, place, !report || (is_open && place <= 1), state) +
                    (bearing == BEARS_MAYBE ? SIGN_WEAK / 2 : 0);
        if (!cause) {
            cause = VEC_ADD(*causes);
            *cause = (struct cause){.check = check, .score = score, .harmless = sign->harmless != NULL};
        }
        cause->score = score > cause->score ? score : cause->score;
        strv_add(&cause->signs, pattern->text);
        if (sign->note)
            strv_add_unique(&cause->notes, sign->note);
    }
}

static int compare_causes(const void *left, const void *right) {
    const struct cause *a = left;
    const struct cause *b = right;
    if (a->score != b->score)
        return b->score - a->score;
    return a->signs.count != b->signs.count ? (int)b->signs.count - (int)a->signs.count : (int)(a->check - b->check);
}

static json_t *general_fix(const struct check *check, enum state state, const char *library) {
    AUTO_FREE char *package = rules_package_of(library, (struct version){0});
    if (state <= STATE_PASS)
        return json_pack("{sss[s]}", "advice",
                         "The log may be older, or from another account or a container. A trial there settles it.",
                         "commands", "jetson-debug check --prove");
    if (package)
        return json_pack("{sos[o]}", "advice",
                         json_text(PATH("It comes with %s. If the board has another version of it, "
                                        "the program was built for another JetPack.",
                                        package)),
                         "commands", json_text(PATH("sudo apt install %s", package)));
    return json_pack(check->command ? "{sss[s]}" : "{sss[]}", "advice", check->cure, "commands", check->command);
}

static json_t *cause_json(const struct cause *cause, const json_t *report, const char *missing) {
    const char *library = streq(cause->check->id, "program.libraries") ? missing : NULL;
    const json_t *check = board_check(report, cause->check);
    enum state state = state_from_name(json_get_text(check, "state"));
    json_t *fix = json_object_get(check, "fix");
    json_t *evidence = json_texts(&cause->notes);
    if (check)
        json_array_append_new(evidence, json_text(json_get_text_or(check, "summary", "")));
    if (state >= STATE_WARN)
        json_array_extend(evidence, json_object_get(check, "evidence"));
    return json_pack("{sssosssosbsoso}", "check", cause->check->id, "summary",
                     json_text(library ? PATH("The library %s cannot be loaded", library) : cause->check->cause),
                     "state", state_name(state), "signs", json_texts(&cause->signs), "harmless", cause->harmless,
                     "evidence", evidence, "fix",
                     json_is_object(fix) ? json_incref(fix) : general_fix(cause->check, state, library));
}

json_t *explanation_make(const struct sign_scanner *scanner, const json_t *report) {
    AUTO_VEC cause_list causes = {0};
    json_t *harmless = json_array();
    VEC_FOREACH(pattern, scanner->patterns) {
        enum bearing bearing = signs_weigh(scanner, pattern);
        if (bearing > BEARS_PASSED)
            add_suspects(&causes, pattern, bearing, report);
        if (bearing == BEARS_PASSED || (bearing && pattern->sign->harmless))
            json_array_append_new(
                harmless, json_pack("{sssIss}", "sign", pattern->text, "count", (json_int_t)pattern->count, "why",
                                    pattern->sign->harmless ? pattern->sign->harmless : "The program got past it."));
    }
    if (causes.count)
        qsort(causes.items, causes.count, sizeof *causes.items, compare_causes);
    json_t *ranked = json_array();
    VEC_FOREACH(cause, causes) {
        json_array_append_new(ranked, cause_json(cause, report, signs_library(scanner)));
        strv_free(&cause->notes);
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
