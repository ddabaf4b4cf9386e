#include "base/text.h"
#include "report/report.h"

static const char *const marks[] = {"[ -- ]", "[ ok ]", "[ ?? ]", "[warn]", "[FAIL]"};
static const char *const colours[] = {"\033[2m", "\033[32m", "\033[36m", "\033[33m", "\033[1;31m"};
#define INDENT "         "

void text_add_safely(struct buffer *out, const char *before, const char *text, const char *after) {
    AUTO_FREE char *safe = text ? printable(text) : NULL;
    if (safe)
        buffer_format(out, "%s%s%s", before, safe, after);
}

static void add_line(struct buffer *out, enum state state, const char *label, const char *text,
                     struct text_style style) {
    AUTO_FREE char *safe = printable(label);
    buffer_format(out, "%s%s%s %-*s ", style.colour ? colours[state] : "", marks[state], style.colour ? "\033[0m" : "",
                  style.verbose ? 21 : 9, safe);
    text_add_safely(out, "", text, "\n");
}

static enum state state_of(const json_t *check) {
    return state_from_name(json_get_text(check, "state"));
}

void text_add_details(const json_t *check, struct text_style style, struct buffer *out) {
    const json_t *fix = json_object_get(check, "fix");
    JSON_FOREACH(line, json_object_get(check, "evidence"))
        text_add_safely(out, INDENT, json_string_value(line), "\n");
    if (state_of(check) >= STATE_WARN)
        text_add_safely(out, INDENT "You would see: ", json_get_text(check, "symptom"), "\n");
    text_add_safely(out, INDENT, json_get_text(fix, "advice"), "\n");
    JSON_FOREACH(command, json_object_get(fix, "commands"))
        text_add_safely(out, style.colour ? INDENT "  \033[1m" : INDENT "  ", json_string_value(command),
                        style.colour ? "\033[0m\n" : "\n");
}

static void add_check(const json_t *check, const char *label, struct text_style style, struct buffer *out) {
    add_line(out, state_of(check), label, json_get_text_or(check, "summary", ""), style);
    text_add_details(check, style, out);
}

void report_text_checks(const json_t *checks, enum state least, struct text_style style, struct buffer *out) {
    JSON_FOREACH(check, checks) {
        const char *id = json_get_text_or(check, "id", "");
        const struct check *known = catalogue_find(id);
        if (state_of(check) >= least)
            add_check(check, known && !style.verbose ? area_name(known->area) : id, style, out);
    }
}

/* One line when all is well, else the checks that need attention. */
static void add_area(const json_t *checks, enum area area, struct text_style style, struct buffer *out) {
    AUTO_STRV struct strv headlines = {0};
    AUTO_JSON json_t *pressing = json_array();
    enum state worst = STATE_SKIP;
    JSON_FOREACH(check, checks) {
        /* A newer board may have checks that we do not know. */
        const struct check *known = catalogue_find(json_get_text(check, "id"));
        unsigned flags = known ? known->flags : 0;
        enum state state = state_of(check);
        if ((known ? known->area : AREA_SYSTEM) != area || (state == STATE_UNKNOWN && flags & ASIDE))
            continue;
        worst = state > worst ? state : worst;
        if (state > STATE_PASS)
            json_array_append(pressing, check);
        else if (flags & HEADLINE)
            strv_add_unique(&headlines, json_get_text_or(check, "summary", ""));
    }
    if (worst > STATE_PASS) {
        /* What is unknown beside a failure is mostly unknown because of it. */
        report_text_checks(pressing, worst == STATE_FAIL ? STATE_WARN : STATE_UNKNOWN, style, out);
    } else if (headlines.count) {
        AUTO_FREE char *line = strv_join(&headlines, ". ");
        add_line(out, worst, area_name(area), line, style);
    }
}

char *report_privilege_phrase(const json_t *report) {
    const json_t *privilege = json_object_get(report, "privilege");
    const char *needs = json_get_text(privilege, "needs");
    bool agent = streq(json_get_text(json_object_get(report, "subject"), "via"), "agent");
    AUTO_STRV struct strv groups = {0};
    json_get_texts(privilege, "groups", &groups);
    AUTO_FREE char *names = strv_join(&groups, ", ");
    if (streq(needs, "groups"))
        return xformat("Root is not needed. %s: %s", agent ? "A session adds the groups" : "Groups to join", names);
    if (streq(needs, "root"))
        return xstrdup(agent ? "Root is needed, which takes a token with --allow-root" : "Root is needed");
    if (streq(needs, "none") && !streq(json_get_text(report, "verdict"), "ready"))
        return xstrdup("Neither root nor a group would change that");
    return xstrdup(streq(needs, "none") ? "Nothing more is needed" : "What is needed is not known yet");
}

void report_text(const json_t *report, struct text_style style, struct buffer *out) {
    const json_t *checks = json_object_get(report, "checks");
    const json_t *subject = json_object_get(report, "subject");
    const char *verdict = json_get_text(report, "verdict");
    if (style.verbose)
        report_text_checks(checks, STATE_SKIP, style, out);
    for (enum area area = AREA_BOARD; !style.verbose && area <= AREA_PROOF; area++)
        add_area(checks, area, style, out);

    enum state state = streq(verdict, "ready") ? STATE_PASS : streq(verdict, "blocked") ? STATE_FAIL : STATE_UNKNOWN;
    const char *word = state == STATE_PASS ? "Ready" : state == STATE_FAIL ? "Blocked" : "Unknown";
    buffer_format(out, "\n%s%s%s", style.colour ? colours[state] : "", word, style.colour ? "\033[0m" : "");
    if (!report_check(report, "gpu.driver")) {
        buffer_add_text(out, ".\n");
        return;
    }
    if (json_object_get(report, "container")) {
        text_add_safely(out, " for ", json_get_text_or(subject, "user", "its user"), "");
        text_add_safely(out, ", in container ", json_get_text_or(json_object_get(report, "container"), "name", "?"),
                        ".\n");
        return;
    }
    AUTO_FREE char *privilege = report_privilege_phrase(report);
    text_add_safely(out, " for ", json_get_text_or(subject, "user", "an ordinary account"),
                    streq(json_get_text(subject, "via"), "agent") ? ", through the agent. " : ", by hand. ");
    text_add_safely(out, "", privilege, ".\n");
}
