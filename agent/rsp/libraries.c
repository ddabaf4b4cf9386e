#include "rsp/libraries.h"

#include "base/text.h"

static const char specials[] = "&<>\"'";
static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};

/* The start of the next name, or null. Sets *end to its closing quote. Every server writes the name first. */
static const char *next_name(const char *from, const char **end) {
    static const char opening[] = "<library name=\"";
    const char *name = after_prefix(strstr(from, opening), opening);
    *end = name ? strchr(name, '"') : NULL;
    return *end ? name : NULL;
}

void library_list_names(const char *document, struct strv *names) {
    for (const char *at = NULL; (at = next_name(document, &document));) {
        AUTO_BUFFER struct buffer name = {0};
        while (at < document) {
            size_t i = 0;
            while (i < COUNT(entities) && !after_prefix(at, entities[i]))
                i++;
            buffer_add_char(&name, i < COUNT(entities) ? specials[i] : *at);
            at += i < COUNT(entities) ? strlen(entities[i]) : 1;
        }
        strv_add(names, buffer_text(&name));
    }
}

void library_list_rename(const char *document, const struct strv *names, struct buffer *out) {
    STRV_FOREACH(name, *names) {
        const char *end = NULL;
        const char *start = next_name(document, &end);
        if (!start)
            break;
        buffer_add(out, document, (size_t)(start - document));
        for (const char *at = *name; *at; at++)
            if (strchr(specials, *at))
                buffer_add_text(out, entities[strchr(specials, *at) - specials]);
            else
                buffer_add_char(out, *at);
        document = end;
    }
    buffer_add_text(out, document);
}
