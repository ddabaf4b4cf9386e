/* Strings: comparing, reading numbers, and making a user's text safe for a shell, a log or JSON. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* False when either is null. */
bool streq(const char *a, const char *b);
/* What follows the prefix, or null. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *trim(char *text);
/* Whether text is not empty and has only ASCII letters, digits and the given others. */
bool is_word(const char *text, const char *others);
/* Decimal digits alone, up to max. */
bool parse_number(const char *text, uint64_t max, uint64_t *number);

/* The value of a hex digit, or -1. */
int hex_value(int character);
void hex_encode(struct buffer *out, const void *data, size_t length);
bool hex_decode(struct buffer *out, const char *hex, size_t length);
/* Writes all but letters, digits and "-._/=" as %XX. */
char *percent_encode(const char *text);
/* Null when malformed, or when the result would hold a NUL. */
char *percent_decode(const char *text);

/* One word for sh, quoted only when it needs to be. */
char *shell_quote(const char *text);
bool is_utf8(const char *text);
/* Valid UTF-8 on one line: control characters and stray bytes become \xNN. */
char *printable(const char *text);
