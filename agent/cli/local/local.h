/* The facts of this machine, or of the rootfs that --root names. */
#pragma once

#include "cli/options.h"
#include "probe/facts.h"

struct local {
    char *rootfs; /* absolute; null for this machine */
    struct facts *facts;
};

/* Whether a command that can ask either is about this machine, and not a paired board. */
bool local_is_meant(const struct options *options);
/* Returns 0, or -1 after saying why. `execute` lets it start this machine's cuda-gdbserver. */
int local_probe(const struct options *options, bool execute, struct local *local);
void local_free(struct local *local);
#define AUTO_LOCAL CLEANUP(local_free)
