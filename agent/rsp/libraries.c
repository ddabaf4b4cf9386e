#include "rsp/libraries.h"

#include "base/text.h"

/* The start of the next name, or null. Sets *end to its closing quote. Every server writes the name first. */
static const char *next_name(const char *from, const char **end) {
    static const char opening[] = "<library name=\"";
    const char *name = after_prefix(strstr(from, opening), opening);
    *end = name ? strchr(name, '"') : NULL;
    return *end ? name : NULL;
}

bool library_list_next(const char **document, struct listed_library *library) {
    const char *at = next_name(*document, document);
    if (!at)
        return false;
    AUTO_FREE char *name = xstrndup(at, (size_t)(*document - at));
    AUTO_FREE char *rest = xstrndup(*document, strcspn(*document, "<"));
    const char *address = after_prefix(strstr(rest, "l_ld=\""), "l_ld=\"");
    replace(&library->name, SWAPPED(name, "&amp;", "&", "&lt;", "<", "&gt;", ">", "&quot;", "\"", "&apos;", "'"));
    library->address = address ? strtoull(address, NULL, 16) : 0;
    return true;
}

void library_list_names(const char *document, struct strv *names) {
    for (struct listed_library library = {0}; library_list_next(&document, &library);)
        strv_take(names, TAKE(library.name));
}

void library_list_rename(const char *document, const struct strv *names, struct buffer *out) {
    STRV_FOREACH(name, *names) {
        const char *end = NULL;
        const char *start = next_name(document, &end);
        if (!start)
            break;
        AUTO_FREE char *safe = SWAPPED(*name, "&", "&amp;", "<", "&lt;", ">", "&gt;", "\"", "&quot;", "'", "&apos;");
        buffer_format(out, "%.*s%s", (int)(start - document), document, safe);
        document = end;
    }
    buffer_add_text(out, document);
}
