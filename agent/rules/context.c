/* Whether a message is a cause, going by the lines around it. */
#include <fnmatch.h>

#include "base/strv.h"
#include "base/text.h"
#include "rules/scanner.h"

/* A level of one letter stands after the time and the like. A Python warning has a second line. */
enum { LEVEL_REACH = 10, LINES_OF_WARNING = 2 };

static bool fits(const char *word, const char *pattern) {
    return fnmatch(pattern, word, FNM_EXTMATCH) == 0;
}

/* The first word that is a level counts, since a warning often quotes an error. */
enum severity severity_of(const char *words) {
    AUTO_STRV struct strv list = strv_of(words, " ");
    bool failed =
        strstr(words, "no element") || strstr(words, "could not be created") || strstr(words, "unable to create");
    for (size_t i = 0; i < list.count; i++) {
        const char *word = list.items[i];
        if (has_suffix(word, "warning") || streq(word, "warn") ||
            (i < LEVEL_REACH &&
             (fits(word, "w?([0-9][0-9][0-9][0-9])") || (streq(word, "i") && streq(list.items[i + 1], "tensorflow")))))
            return WARNS;
        if (has_suffix(word, "error") || is_one_of(word, "err fatal") ||
            (i < LEVEL_REACH && fits(word, "e?([0-9][0-9][0-9][0-9])")))
            return FAILS;
        failed |= is_one_of(word, "failed traceback segmentation aborted killed exception");
    }
    return failed ? FAILS : SAYS_NOTHING;
}

static bool has_company(const struct sign_scanner *scanner, const struct sign *sign) {
    bool found = !sign->with;
    VEC_FOREACH(other, scanner->patterns)
        found |= other->sign == sign && other->kind == PATTERN_WITH && other->count;
    return found;
}

/* How often it came other than as part of a longer one, which tells more. */
static uint64_t own_count(const struct sign_scanner *scanner, const struct pattern *pattern) {
    uint64_t count = pattern->count;
    VEC_FOREACH(other, scanner->patterns)
        if (count && other->count && other != pattern && pattern->kind != PATTERN_NUMBER && !pattern->library &&
            other->kind != PATTERN_WITH && !other->sign->harmless && strstr(other->letters, pattern->letters))
            count -= min_size(count, other->count);
    return count;
}

enum bearing signs_weigh(const struct sign_scanner *scanner, const struct pattern *pattern) {
    const struct sign *sign = pattern->sign;
    if (!pattern->count || pattern->kind == PATTERN_WITH || pattern->count < sign->at_least ||
        !own_count(scanner, pattern) || !has_company(scanner, sign))
        return BEARS_NOT;
    uint64_t last = pattern->last_error > pattern->last_warning ? pattern->last_error : pattern->last_warning;
    bool ends_well = scanner->last_success > last && scanner->last_success >= scanner->last_failure;
    if (sign->harmless || !sign->tolerable)
        return BEARS;
    if (ends_well)
        return BEARS_PASSED;
    if (pattern->last_error)
        return BEARS;
    /* Whoever shows a warning and nothing after it is asking about that. */
    return scanner->last_failure > last ? BEARS_MAYBE : scanner->lines < last + LINES_OF_WARNING ? BEARS : BEARS_PASSED;
}

const char *signs_library(const struct sign_scanner *scanner) {
    const char *name = NULL;
    enum bearing best = BEARS_PASSED;
    VEC_FOREACH(pattern, scanner->patterns)
        if (pattern->library && signs_weigh(scanner, pattern) > best) {
            best = signs_weigh(scanner, pattern);
            name = pattern->library;
        }
    return name;
}
