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
    enum {
        PATTERN_TEXT,
        PATTERN_NEAR_CUDA,
        PATTERN_NOT_OF_SYSTEM,
        PATTERN_NUMBER,
        PATTERN_PHRASE,
        PATTERN_WITH,
        PATTERN_SUCCESS,
        PATTERN_LIBRARY
    } kind;
    char *text;        /* as it is shown */
    char *letters;     /* as it is compared */
    regex_t *compiled; /* of a phrase, once a line has called for it */
    char *library;     /* that a line has named */
    uint64_t count;
    uint64_t last_error, last_warning; /* the number of the last line of each kind that had it, or 0 */
    uint16_t next;                     /* one more than the index of another text that starts alike, or 0 */
};

struct sign_scanner {
    VEC(struct pattern) patterns;
    uint16_t first[4096]; /* the same, by the hash of a text's start */
    enum { IN_TEXT, IN_BACKSLASH, IN_OCTAL, IN_ESCAPE, IN_COLOUR } mode;
    unsigned octal_value, octal_digits;
    struct buffer window; /* letters and digits: the end of what came before the line, then the line's */
    size_t before;        /* the length of that first part */
    struct buffer line;   /* its words, with one space between */
    struct buffer raw;    /* the line as it was, but for escapes */
    VEC(size_t) hits;     /* the patterns that it has */
    size_t libraries;
    bool has_warning;
    uint64_t lines, last_success, last_failure;
};

/* Start with a zeroed scanner, and end with a piece of length 0. */
void signs_scan(struct sign_scanner *scanner, const char *data, size_t length);
/* The same for all of the last output of a program that has failed. Nuisances and harmless lines are no reason for
 * that, and are left out. */
void signs_scan_failure(struct sign_scanner *scanner, const char *data, size_t length);
enum bearing {
    BEARS_NOT,    /* it was not seen, or only as a part of something that tells more */
    BEARS_PASSED, /* the program got past it */
    BEARS_MAYBE,  /* it is a warning, and something has failed since */
    BEARS
};
enum bearing signs_weigh(const struct sign_scanner *scanner, const struct pattern *pattern);
/* What a line says of its own weight. It takes the line's words in lower case, with a space between. */
enum severity { SAYS_NOTHING, WARNS, FAILS };
enum severity severity_of(const char *words);
/* The library that the log most surely misses, or null. */
const char *signs_library(const struct sign_scanner *scanner);
void signs_free(struct sign_scanner *scanner);
#define AUTO_SCANNER CLEANUP(signs_free)
