#include "base/text.h"

#include <ctype.h>

bool streq(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool is_one_of(const char *word, const char *list) {
    for (size_t length = 0; word && *(list += strspn(list, " ")); list += length)
        if ((length = strcspn(list, " ")) == strlen(word) && memcmp(list, word, length) == 0)
            return true;
    return false;
}

const char *after_prefix(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool has_suffix(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && streq(text + length - strlen(suffix), suffix);
}

char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

bool is_word(const char *text, const char *others) {
    if (!text || !*text)
        return false;
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr(others, *text))
            return false;
    return true;
}

bool parse_number(const char *text, uint64_t max, uint64_t *number) {
    size_t digits = text ? strspn(text, "0123456789") : 0;
    if (!digits || digits > 19 || text[digits])
        return false;
    uint64_t value = strtoull(text, NULL, 10);
    if (value > max)
        return false;
    *number = value;
    return true;
}

int hex_byte(const char *hex) {
    bool good = hex && isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1]);
    return good ? (int)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16) : -1;
}

char *hex_encode(const void *data, size_t length) {
    char *hex = xzalloc(2 * length + 1);
    for (size_t i = 0; i < 2 * length; i++)
        hex[i] = "0123456789abcdef"[((const unsigned char *)data)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}

bool hex_decode(struct buffer *out, const char *hex) {
    bool good = strlen(hex) % 2 == 0 && !hex[strspn(hex, "0123456789abcdefABCDEF")];
    for (; good && *hex; hex += 2)
        buffer_add_char(out, hex_byte(hex));
    return good;
}

char *text_swap(const char *text, const char *const *swaps) {
    AUTO_BUFFER struct buffer out = {0};
    while (text && *text) {
        const char *const *swap = swaps;
        while (*swap && !after_prefix(text, *swap))
            swap += 2;
        buffer_add(&out, *swap ? swap[1] : text, *swap ? strlen(swap[1]) : 1);
        text += *swap ? strlen(*swap) : 1;
    }
    return xstrdup(buffer_text(&out));
}

char *shell_quote(const char *text) {
    AUTO_FREE char *inner = SWAPPED(text, "'", "'\\''");
    return is_word(text, "-_./:=@%+,") ? xstrdup(text) : xformat("'%s'", inner);
}

/* The length of the well-formed character at text, or 0. */
static size_t utf8_character(const char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code > 0xf4)
        return 0;
    size_t length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    return *code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000) ? 0 : length;
}

bool is_utf8(const char *text) {
    uint32_t code = 0;
    for (size_t length = 0; *text; text += length) {
        length = utf8_character(text, &code);
        if (!length)
            return false;
    }
    return true;
}

char *printable(const char *text) {
    AUTO_BUFFER struct buffer out = {0};
    while (*text) {
        uint32_t code = 0;
        size_t length = utf8_character(text, &code);
        if (length && code >= 0x20 && (code < 0x7f || code >= 0xa0)) {
            buffer_add(&out, text, length);
            text += length;
        } else {
            buffer_format(&out, "\\x%02x", (unsigned char)*text++);
        }
    }
    return xstrdup(buffer_text(&out));
}

char *time_text(time_t seconds) {
    char text[32] = "";
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime(&seconds));
    return xstrdup(text);
}
