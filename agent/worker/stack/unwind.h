/* Turns a snapshot or a core into backtraces, with libdw. */
#pragma once

#include "elf/frames.h"
#include "snapshot.h"

enum { MAX_FRAMES = 256 };

struct unwinder {
    Dwfl *session;
    bool (*read)(void *memory, uint64_t address, void *data, size_t length); /* for what a thread's copy lacks */
    void *memory;
    pid_t pid;
    const struct thread_copy *thread; /* the one at hand */
    char *root;                       /* leads to the process's files, whatever rights we give up */
};

struct backtrace {
    /* For all but a running function these are one less than the address to return to, and so lie in the call. */
    uint64_t addresses[MAX_FRAMES];
    size_t count;
};

/* Opens the program and its libraries, which is all that takes the right to trace. Null, or why it failed. */
const char *unwinder_open(struct unwinder *unwinder, struct snapshot *snapshot);
/* In place of that, for a session to which the caller has reported the files. */
bool unwinder_attach(struct unwinder *unwinder, pid_t pid);
void unwinder_trace(struct unwinder *unwinder, const struct thread_copy *thread, struct backtrace *backtrace);
json_t *unwinder_describe(const struct unwinder *unwinder, const struct backtrace *backtrace);
/* In hex, or null. The module may be null. */
char *module_build_id(Dwfl_Module *module);
