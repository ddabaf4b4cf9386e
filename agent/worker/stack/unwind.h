/* Turns a snapshot into backtraces, with libdw. */
#pragma once

#include "elf/frames.h"
#include "snapshot.h"

enum { MAX_FRAMES = 256 };

struct unwinder {
    struct snapshot *snapshot;
    Dwfl *session;
    const struct thread_copy *thread; /* the one at hand */
    char *root;                       /* leads to the process's files, whatever rights we give up */
};

struct backtrace {
    /* For all but a running function these are one less than the address to return to, and so lie in the call. */
    uint64_t addresses[MAX_FRAMES];
    size_t count;
};

/* Opens the program and its libraries, which is all that takes the right to trace. Null, or why it failed. */
const char *unwinder_open(struct unwinder *unwinder);
void unwinder_trace(struct unwinder *unwinder, const struct thread_copy *thread, struct backtrace *backtrace);
json_t *unwinder_describe(const struct unwinder *unwinder, const struct backtrace *backtrace);
