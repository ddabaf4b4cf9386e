/* gdb's machine interface, between an IDE on the host and gdb on the board. */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"

struct mi_commands {
    struct buffer in; /* with an unfinished line */
    bool attaches;    /* gdb has a process from the start */
    bool launches;    /* but the IDE takes it for a launch, and has yet to say "run" */
};

/* Whether gdb's arguments ask for it. */
bool mi_is_asked(const struct strv *gdb_args);
/* Moves the whole lines of `in`. A command that the session has already seen to becomes one that does nothing. */
void mi_pass_commands(struct mi_commands *commands, struct buffer *out);
/* Moves the whole lines of gdb's output, but for those that say nothing. */
void mi_pass_records(struct buffer *in, struct buffer *out);
/* Adds the program's output as a record. */
void mi_add_output(struct buffer *out, const char *data, size_t length);
/* Answers each command on standard input with this error, so that the IDE shows it. It does nothing once a command
 * has been passed to gdb. */
void mi_refuse(const char *message);
