/* Finds the known messages in a log of any size, in constant memory. Case, spacing, punctuation, colour codes and MI's
 * escapes make no difference, because only letters and digits are compared. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "rules/signs.h"

#include <regex.h>

/* One item of a sign's lists. */
struct pattern {
    const struct sign *sign;
    enum { PATTERN_TEXT, PATTERN_NEAR_CUDA, PATTERN_NOT_OF_SYSTEM, PATTERN_NUMBER, PATTERN_PHRASE } kind;
    char *text;        /* as it is shown */
    char *letters;     /* as it is compared */
    regex_t *compiled; /* of a phrase, once a line has called for it */
    uint64_t count;
    uint16_t next; /* one more than the index of another text that starts alike, or 0 */
};

struct sign_scanner {
    VEC(struct pattern) patterns;
    uint16_t first[4096]; /* the same, by the hash of a text's start */
    enum { IN_TEXT, IN_BACKSLASH, IN_OCTAL, IN_ESCAPE, IN_COLOUR } mode;
    unsigned octal_value, octal_digits;
    struct buffer window; /* letters and digits: the end of the last piece, then the new one */
    struct buffer line;   /* its words, with one space between */
};

/* Start with a zeroed scanner, and end with a piece of length 0. */
void signs_scan(struct sign_scanner *scanner, const char *data, size_t length);
void signs_free(struct sign_scanner *scanner);
#define AUTO_SCANNER CLEANUP(signs_free)
