/* How this program starts itself again. */
#pragma once

#include "base/strv.h"

/* Adds the words of that command. They need no quotes, and survive an upgrade. */
void self_add_command(struct strv *argv);
/* The same, joined by spaces. */
char *self_command(void);
/* For a process whose own file is closed to its children. Takes the words. */
void self_starts_as(struct strv words);
