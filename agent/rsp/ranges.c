#include "rsp/ranges.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/strv.h"
#include "base/text.h"

enum { LARGEST_GUARD = 0x10000, TEXT_LIMIT = 1 << 18 };

static void add_range(struct buffer *text, struct range range) {
    if (range.kind && text->length < TEXT_LIMIT)
        buffer_format(text, "%c%" PRIx64 "-%" PRIx64 ",", range.kind, range.start, range.end);
}

char *ranges_describe(const char *maps) {
    AUTO_BUFFER struct buffer text = {0};
    struct range last = {0};
    bool after_guard = false;
    FOREACH_IN(line, strv_of(maps, "\n")) {
        char *rest = NULL;
        struct range range = {.start = strtoull(line, &rest, 16)};
        range.end = strtoull(rest + (*rest == '-'), &rest, 16);
        const char *name = rest + strcspn(rest, "/[");
        bool is_file = *name == '/' && !after_prefix(name, "/dev/") && !after_prefix(name, "/memfd:");
        if ((after_prefix(rest, " r--p") || after_prefix(rest, " r-xp")) && (is_file || streq(name, "[vdso]")))
            range.kind = RANGE_CONSTANT;
        /* A thread's stack has no name, but a guard below it. */
        else if (after_prefix(rest, " rw-p") &&
                 (streq(name, "[stack]") || (!*name && after_guard && last.end == range.start)))
            range.kind = RANGE_STACK;
        after_guard = after_prefix(rest, " ---p") && !*name && range.end - range.start <= LARGEST_GUARD;
        if (range.kind == last.kind && range.start == last.end)
            range.start = last.start;
        else
            add_range(&text, last);
        last = range;
    }
    add_range(&text, last);
    return xstrdup(buffer_text(&text));
}

void ranges_parse(struct ranges *ranges, const char *text) {
    ranges->count = 0;
    FOREACH_IN(word, strv_of(text, ",")) {
        char *rest = NULL;
        struct range range = {.start = strtoull(word + 1, &rest, 16), .kind = (enum range_kind)word[0]};
        range.end = strtoull(rest + (*rest == '-'), NULL, 16);
        *VEC_ADD(*ranges) = range;
    }
}

enum range_kind ranges_kind(const struct ranges *ranges, struct range wanted) {
    VEC_FOREACH(range, *ranges)
        if (range->start <= wanted.start && wanted.start < wanted.end && wanted.end <= range->end)
            return range->kind;
    return RANGE_OTHER;
}
