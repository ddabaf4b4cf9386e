/* Strings: comparing, reading numbers, and making a user's text safe for a shell, a log or JSON. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/buffer.h"

/* False when either is null. */
bool streq(const char *a, const char *b);
/* Whether a word, which may be null, is in a list with spaces between. */
bool is_one_of(const char *word, const char *list);
/* What follows the prefix, or null. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *trim(char *text);
/* Whether text is not empty and has only ASCII letters, digits and the given others. */
bool is_word(const char *text, const char *others);
/* Decimal digits alone, up to max. */
bool parse_number(const char *text, uint64_t max, uint64_t *number);

/* The byte of the two hex digits at the start, or -1. Takes null. */
int hex_byte(const char *hex);
char *hex_encode(const void *data, size_t length);
bool hex_decode(struct buffer *out, const char *hex);
/* A copy in which each `from` has become its `to`. The list is from, to, from, to... and ends with a null. */
char *text_swap(const char *text, const char *const *swaps);
#define SWAPPED(text, ...) text_swap(text, (const char *const[]){__VA_ARGS__, NULL})
/* One word for sh, quoted only when it needs to be. */
char *shell_quote(const char *text);
bool is_utf8(const char *text);
/* Valid UTF-8 on one line: control characters and stray bytes become \xNN. */
char *printable(const char *text);
/* In UTC, as in 2026-01-31T23:59:00Z. */
char *time_text(time_t seconds);
