#include "rsp/symbols.h"

#include "base/buffer.h"

#define HEX "0123456789abcdefABCDEF"

bool symbols_is_name(const char *text) {
    size_t length = strspn(text, HEX);
    return length > 0 && length <= 512 && length % 2 == 0 && !text[length];
}

const char *symbols_get(const struct symbols *symbols, const char *name) {
    int index = strv_find(&symbols->names, name);
    return index < 0 ? NULL : symbols->addresses.items[index];
}

bool symbols_put(struct symbols *symbols, const char *answer) {
    size_t digits = strspn(answer, HEX);
    if (digits > 16 || answer[digits] != ':' || !symbols_is_name(answer + digits + 1))
        return false;
    int index = strv_find(&symbols->names, answer + digits + 1);
    if (index >= 0) {
        replace(&symbols->addresses.items[index], xstrndup(answer, digits));
    } else if (symbols->names.count < MAX_SYMBOLS) {
        strv_add(&symbols->names, answer + digits + 1);
        strv_take(&symbols->addresses, xstrndup(answer, digits));
    } else {
        return false;
    }
    return true;
}

char *symbols_format(const struct symbols *symbols) {
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < symbols->names.count; i++)
        buffer_format(&text, "%s%s:%s", i ? "," : "", symbols->addresses.items[i], symbols->names.items[i]);
    return xstrdup(buffer_text(&text));
}

void symbols_parse(struct symbols *symbols, const char *text) {
    FOREACH_IN(answer, strv_of(text, ","))
        symbols_put(symbols, answer);
}

void symbols_free(struct symbols *symbols) {
    strv_free(&symbols->names);
    strv_free(&symbols->addresses);
}
