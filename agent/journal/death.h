/* What the journal says has died or faulted. systemd-coredump, systemd and the kernel may each tell of the same. */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "gpu.h"
#include "record.h"
#include "wire/crashes.h"

#define NO_UID ((uid_t)-1)

struct death {
    enum cause_of_death cause;
    struct moment at;
    int64_t lasted;       /* of a GPU fault: from its first line to its last */
    uint64_t id, also_id; /* the second is that of another record of it, which may have been listed first */
    /* What is not known is null, 0 or NO_UID. */
    pid_t pid;
    uid_t uid;
    char *program, *container, *unit, *run; /* the last is the unit's invocation */
    bool of_user_unit, ended_unit;
    int signal, exit_code;
    char *summary;
    char *cursor; /* of systemd-coredump's record */
    bool dropped; /* it is part of another, or was no death */
};

struct deaths {
    struct death *items; /* newest first */
    size_t count;
    int64_t whole_since; /* if the search has left older records out: the time from which it has all */
};
void deaths_free(struct deaths *deaths);
#define AUTO_DEATHS CLEANUP(deaths_free)

/* A quick search reads only so many records of each kind. */
void deaths_find(sd_journal *journal, bool quick, struct deaths *deaths);
/* The steps of that which need no journal: taking each record, from the newest on; and making one of those that tell of
 * the same. */
void deaths_take(struct deaths *deaths, const struct record *record, const char *cursor);
void deaths_join(struct deaths *deaths);
void death_place(struct death *death, const char *cgroup);

/* witness.c: whose a death is, where its own records do not say. Each leaves it alone unless there is proof. */
void witness_memory_kill(sd_journal *journal, struct death *death);
void witness_read_fault(sd_journal *journal, const struct death *death, struct gpu_fault *fault);
void witness_fault(sd_journal *journal, const struct deaths *deaths, struct death *death);
void witness_unit(sd_journal *journal, bool asks_systemd, struct death *death);
