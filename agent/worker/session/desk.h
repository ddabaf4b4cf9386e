/* Where the board's gdb asks for what only the host can give. It asks one thing at a time, on a socket in the session's
 * folder, and waits until the connection closes. A request is a source file's path, or one of the two words below. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "wire/frame.h"

#define DESK_COMMAND "ask"
#define DESK_HELLO "hello" /* gdb has started; it waits until the host has connected */
#define DESK_BUILD "build" /* it is about to run the program again */

struct desk {
    const char *folder;
    int listener, visitor;
    char *request; /* once the visitor has spoken */
    json_t *asked; /* the files that the host was asked for */
    struct buffer file;
    bool greeted;
};
#define DESK_NONE \
    { .listener = -1, .visitor = -1 }

int desk_open(struct desk *desk, const char *folder);
/* The descriptor to watch, or -1; and what to do when it is readable. A question may be added for the host. */
int desk_fd(const struct desk *desk);
void desk_serve(struct desk *desk, struct buffer *to_host);
/* Takes the host's answers. */
void desk_take(struct desk *desk, const struct frame *frame);
/* Lets the visitor go on. */
void desk_dismiss(struct desk *desk);
void desk_close(struct desk *desk);

/* The visitor's side, for gdb's `shell`. Returns the exit code. */
int desk_ask(const char *request);
