/* The outcome of a check. */
#pragma once

#include "base/strv.h"
#include "rules/catalogue.h"

/* From the least to the most pressing. */
enum state { STATE_SKIP, STATE_PASS, STATE_UNKNOWN, STATE_WARN, STATE_FAIL };
const char *state_name(enum state state);
/* Any other text is unknown. */
enum state state_from_name(const char *name);

struct finding {
    const struct check *check;
    enum state state;
    bool essential;
    const char *symptom;
    char *summary;
    struct strv evidence;
    char *advice;
    struct strv commands;
};

struct findings {
    struct finding *items;
    size_t count;
};

/* The id must be in the catalogue. The pointer is good until the next addition. */
struct finding *findings_add(struct findings *findings, const char *id, enum state state, const char *format, ...)
    PRINTF(4);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF(2);
/* Null when that check was not made. */
struct finding *findings_get(const struct findings *findings, const char *id);
void findings_free(struct findings *findings);
#define AUTO_FINDINGS CLEANUP(findings_free)

/* "blocked", "unknown" or "ready". */
const char *findings_verdict(const struct findings *findings);
