#include "rules/finding.h"

#include "base/text.h"

static const char *const state_names[] = {"skip", "pass", "unknown", "warn", "fail"};

const char *state_name(enum state state) {
    return state_names[state];
}

enum state state_from_name(const char *name) {
    for (size_t i = 0; i < COUNT(state_names); i++)
        if (streq(name, state_names[i]))
            return (enum state)i;
    return STATE_UNKNOWN;
}

struct finding *findings_add(struct findings *findings, const char *id, enum state state, const char *format, ...) {
    const struct check *check = catalogue_find(id);
    if (!check)
        abort();
    struct finding *finding = VEC_ADD(*findings);
    *finding = (struct finding){
        .check = check, .state = state, .essential = check->flags & ESSENTIAL, .symptom = check->symptom};
    finding->summary = FORMATTED(format);
    return finding;
}

void finding_advise(struct finding *finding, const char *format, ...) {
    AUTO_FREE char *more = FORMATTED(format);
    replace(&finding->advice, finding->advice ? xformat("%s %s", finding->advice, more) : TAKE(more));
}

struct finding *findings_get(const struct findings *findings, const char *id) {
    VEC_FOREACH(finding, *findings)
        if (streq(finding->check->id, id))
            return finding;
    return NULL;
}

void findings_free(struct findings *findings) {
    VEC_FOREACH(finding, *findings) {
        FREE_ALL(finding->summary, finding->advice);
        strv_free(&finding->evidence);
        strv_free(&finding->commands);
    }
    free(findings->items);
    *findings = (struct findings){0};
}

const char *findings_verdict(const struct findings *findings) {
    const char *verdict = "ready";
    VEC_FOREACH(finding, *findings) {
        if (finding->state == STATE_FAIL)
            return "blocked";
        if (finding->state == STATE_UNKNOWN && finding->essential)
            verdict = "unknown";
    }
    return verdict;
}
