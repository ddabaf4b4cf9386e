/* Where the board's gdb asks for what only the host can give. It asks one thing at a time, on a socket in the session's
 * folder, and waits until the connection closes. A request is a source file's path, a debug file's path in the
 * session's folder, or one of the two words below. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "wire/frame.h"

#define ASK_COMMAND "ask"
#define ASK_HELLO "hello" /* gdb has started; it waits until the host has connected */
#define ASK_BUILD "build" /* it is about to run the program again */

struct gdb_requests {
    const char *folder;
    int listener, caller;
    char *request;                  /* once the caller has spoken */
    json_t *asked;                  /* the files that the host was asked for */
    const struct strv *debug_files; /* the build ids that the host has offered; may be null */
    struct buffer file;
    bool greeted;
};
#define NO_GDB_REQUESTS \
    { .listener = -1, .caller = -1 }

int gdb_requests_open(struct gdb_requests *requests, const char *folder);
/* The descriptor to watch, or -1; and what to do when it is readable. A question may be added for the host. */
int gdb_requests_fd(const struct gdb_requests *requests);
void gdb_requests_serve(struct gdb_requests *requests, struct buffer *to_host);
/* Takes the host's answers. */
void gdb_requests_take(struct gdb_requests *requests, const struct frame *frame);
/* Lets the caller go on. */
void gdb_requests_dismiss(struct gdb_requests *requests);

/* The caller's side, for gdb's `shell`. Returns the exit code. */
int gdb_request_make(const char *request);
