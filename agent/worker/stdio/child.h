/* The input and output of a debugger or program that the worker starts, carried over the session's stream. */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "base/spawn.h"
#include "desk.h"
#include "worker/target/terminal.h"

enum { STDIO_OUTPUTS = 3, STDIO_FDS = STDIO_OUTPUTS + 2 };

struct stdio {
    struct buffer *to_agent;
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
    bool hurried;     /* no acknowledgement will come any more */
    bool interrupted; /* the user has asked for the end since the child exited */
    uint64_t unacknowledged;
    struct buffer tail;   /* the end of all output, to explain a failure by */
    const char *refusals; /* texts to watch that for, between |; may be null */
    bool refused;
    struct desk desk;
};

void stdio_init(struct stdio *stdio, struct buffer *to_agent);
/* Makes the terminal and pipes that the request asks for, and starts the child on them. `input` is a file in place of
 * the host's input, or null. 0 or a negative errno. */
int stdio_start(struct stdio *stdio, const json_t *request, const char *input, struct spawn how);

/* Deals with what the host has sent, and fills in what to wait for. */
void stdio_prepare(struct stdio *stdio, struct pollfd fds[STDIO_FDS]);
void stdio_serve(struct stdio *stdio, const struct pollfd fds[STDIO_FDS]);
/* Sends text as the child's standard error. */
void stdio_say(struct stdio *stdio, const char *data, size_t length);
/* Lets the terminal end once no process has it open. */
void stdio_release_terminal(struct stdio *stdio);
/* Whether an output has yet to end. */
bool stdio_has_writers(const struct stdio *stdio, bool of_terminals);
/* Reads what is left, whether or not the host has room. */
void stdio_drain(struct stdio *stdio);
/* Sends the last frame. */
void stdio_send_exit(struct stdio *stdio, const json_t *outcome);
void stdio_close(struct stdio *stdio);
