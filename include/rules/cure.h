/* The cures that are safe and lasting, as shell commands. `check` prints them and `fix` runs them. */
#pragma once

#include "probe/facts.h"
#include "rules/access.h"

struct cure {
    struct strv changes; /* in words */
    struct strv commands;
    struct strv undo; /* in the order to run them */
};
void cure_free(struct cure *cure);
#define AUTO_CURE CLEANUP(cure_free)

/* Takes both strings. */
void cure_add_step(struct cure *cure, char *command, char *undo);
/* These add nothing when nothing is wrong, or when the cure lies outside this system. */
void cure_nodes(const struct facts *facts, enum node_set set, struct cure *cure);
void cure_tmpdir(const struct facts *facts, struct cure *cure);
void cure_crashes(const struct facts *facts, struct cure *cure);

/* Names or numbers, joined by the separator. */
char *group_labels(const struct facts *facts, const gid_list *groups, const char *separator);
