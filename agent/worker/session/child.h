/* The input and output of a debugger or program that the worker starts, carried over the session's stream. */
#pragma once

#include "base/spawn.h"
#include "gdb_requests.h"
#include "loop.h"
#include "terminal.h"

/* The reason with which it ends the loop. */
#define CHILD_EXITED "child-exited"

enum { STDIO_OUTPUTS = 3 };

struct stdio {
    struct loop *loop;
    struct buffer from_host; /* frames */
    struct buffer to_host;
    bool has_host; /* false for a program that runs with no stream */
    pid_t child;
    bool child_debugs;
    int exit_code; /* -1 until it has exited */
    int signal;    /* the one that it died of, or 0 */
    struct terminal terminal;
    struct terminal aside; /* for the program of a gdb that speaks MI */
    int input, outputs[STDIO_OUTPUTS];
    struct buffer typed;
    bool input_ended, error_is_terminal;
    bool interrupted; /* the user has asked for the end since the child exited */
    uint64_t unacknowledged;
    struct buffer tail;   /* the end of all output, to explain a failure by */
    const char *refusals; /* texts to watch that for, between |; may be null */
    bool refused;
    struct gdb_requests requests;
};

void stdio_init(struct stdio *stdio, struct loop *loop);
/* Makes it a part of the loop, and the one that takes the stream's data. */
void stdio_join(struct stdio *stdio);
/* Makes the terminal and pipes that the request asks for, and starts the child on them. `input` is a file in place of
 * the host's input, or null. 0 or a negative errno. */
int stdio_start(struct stdio *stdio, const char *input, struct spawn how);

/* Sends text as the child's standard error. */
void stdio_say(struct stdio *stdio, const char *data, size_t length);
/* Sends text as the output of a debugger's program. */
void stdio_print(struct stdio *stdio, const char *data, size_t length);
/* Lets the terminal end once no process has it open. */
void stdio_release_terminal(struct stdio *stdio);
/* Whether an output has yet to end. */
bool stdio_has_writers(const struct stdio *stdio, bool of_terminals);
/* Reads what is left, whether or not the host has room. */
void stdio_drain(struct stdio *stdio);
/* Sends the last frame. */
void stdio_send_exit(struct stdio *stdio, const json_t *outcome);
