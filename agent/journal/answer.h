/* The answers about deaths, as openapi.json and wire/crashes.h describe them. */
#pragma once

#include "death.h"

/* Who asks, and for what. */
struct question {
    uid_t uid;
    bool sees_all;
    const char *unit, *container; /* may be null */
};

bool question_allows(const struct question *question, sd_journal *journal, struct death *death);
json_t *death_describe(const struct question *question, const struct death *death);

json_t *answer_counts(const struct deaths *deaths);
json_t *answer_list(const struct question *question, sd_journal *journal, struct deaths *deaths);
/* story.c. Null if the one who asks has no such crash. */
json_t *answer_story(const struct question *question, sd_journal *journal, struct deaths *deaths, const char *id);
