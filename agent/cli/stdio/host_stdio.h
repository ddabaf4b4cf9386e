/* Carries our input, output, window size and signals to and from a debugger or program on the board. It always reads
 * the link, whatever the terminal or a pager does. */
#pragma once

#include "cli/client/tunnel.h"
#include "mi.h"
#include "sources.h"
#include "terminal.h"

struct host_stdio {
    /* For the caller to set. */
    struct tunnel tunnel;
    struct buffer from_board;
    struct own_terminal terminal;
    struct sources sources;
    bool takes_input, of_debugger, mi;
    bool resumes; /* the job is to go on when we are told to leave, or our output is closed */
    struct mi_commands commands;
    char *(*send_build)(void *context, const char *build_id); /* with an id, it is a debug file that is wanted */
    void (*mend)(void *context, struct host_stdio *stdio);    /* the tunnel, which was lost */
    void *context;

    json_t *outcome; /* the board's last word */
    int quit_by;     /* the signal for which we stopped waiting for that */
    bool failed;     /* some of the input or output was lost here, and we have said so */

    struct buffer to_board;
    struct buffer writing; /* to the outlet of this index */
    int outlet;
    size_t owed; /* an acknowledgement for so much, once that is written */
    int outlets[2];
    struct buffer mi_out; /* an unfinished line */
    uint64_t unacknowledged;
    unsigned unanswered_signals;
    enum { AT_LINE_START, AFTER_TILDE, IN_LINE } typing;
    char *wants_build; /* the build id, which may be empty; null when nothing is wanted */
    bool input_is_terminal;
    struct watch input, output;
    struct forwarder {
        struct watch watch;
        struct host_stdio *stdio;
    } signals[7];
};

/* The tunnel must be open. Returns once there is an outcome, or there will be none. */
void host_stdio_run(struct host_stdio *stdio);
void host_stdio_free(struct host_stdio *stdio);
#define AUTO_HOST_STDIO CLEANUP(host_stdio_free)
