/* The messages that we know, in families of one meaning. Each list has a | between its items. */
#pragma once

#include <stdbool.h>

enum { MAX_SUSPECTS = 5 };

struct sign {
    const char *suspects[MAX_SUSPECTS]; /* check ids, the likeliest first */
    const char *texts;                  /* they count anywhere, also across lines */
    const char *near_cuda;              /* common words, which count only on a line that speaks of CUDA */
    const char *not_of_system;          /* they count only on a line that names no file of the system */
    const char *phrase, *example; /* a regular expression on a line's words, in lower case; and words that fit it */
    const char *numbers;          /* the runtime's and the driver's; or with CUPTI or CUDBG in front */
    const char *with;             /* the sign counts only in a log that also has one of these */
    const char *note;             /* what the message means, where it does not say so itself */
    bool tolerable;               /* a program often goes on without what the message says it lacks */
    bool excuses;                 /* it is harmless, and so is all else in its line */
    const char *harmless;         /* why the line needs no worry; null when it does */
    unsigned at_least;            /* it takes this many to mean anything */
    enum {
        SIGN_WEAK = -100, /* a nuisance or a side effect, which any real error outranks */
        SIGN_LOOSE = -10, /* it is known only by its grammar */
        SIGN_VAGUE = -5,  /* it follows from many causes, so a more exact message goes first */
        SIGN_EXACT = 5,
        SIGN_SURE = 10, /* it tells the cause of other exact messages */
    } rank;
};
/* Ends with one that has neither suspects nor `harmless`. */
extern const struct sign signs[];
/* What stands for a library that a line names, unless a sign has that name. */
extern const struct sign missing_library, empty_library;
/* A run has ended well. */
#define SUCCESSES \
    "App run successful|PASSED TensorRT.|Result = PASS|Test PASSED|exited normally|Got EOS from element|End-of-stream"
