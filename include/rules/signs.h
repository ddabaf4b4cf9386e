/* Finds the known messages in a log of any size, in constant memory. Case, spacing, punctuation, colour codes, MI's
 * escapes and line breaks make no difference, because only letters and digits are compared. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

enum { MAX_SIGNS = 64, MAX_SUSPECTS = 4 };

struct sign {
    const char *text;
    const char *suspects[MAX_SUSPECTS]; /* check ids, the likeliest first */
    const char *harmless;               /* why the line needs no worry; null when it does */
    unsigned at_least;                  /* it takes this many to mean anything */
    bool weak;                          /* a nuisance or a side effect, which any real error outranks */
};
/* Ends with a null text. */
extern const struct sign signs[];

struct sign_scanner {
    enum { IN_TEXT, IN_BACKSLASH, IN_OCTAL, IN_ESCAPE, IN_COLOUR } mode;
    unsigned octal_value, octal_digits;
    struct buffer window; /* letters and digits: the end of the last piece, then the new one */
    uint64_t counts[MAX_SIGNS];
};

/* Start with a zeroed scanner, and end with a piece of length 0, which also frees it. */
void signs_scan(struct sign_scanner *scanner, const char *data, size_t length);
