/* gdb's machine interface, between an IDE on the host and gdb on the board. */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"

/* Whether gdb's arguments ask for it. */
bool mi_is_asked(const struct strv *gdb_args);
/* Moves the whole lines of `in`. A command that names a file or terminal of the host becomes one that does nothing, as
 * the session has seen to those. */
void mi_pass_commands(struct buffer *in, struct buffer *out);
/* Adds the program's output as a record. */
void mi_add_output(struct buffer *out, const char *data, size_t length);
/* Answers each command on standard input with this error, so that the IDE shows it. */
void mi_refuse(const char *message);
