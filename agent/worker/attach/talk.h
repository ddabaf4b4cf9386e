/* Our own conversation with the server, in gdb's place. After the server has failed to answer, each
 * function does nothing. */
#pragma once

#include "ledger.h"

struct talk {
    struct ledger *ledger;
    int fd;
    int64_t deadline;
    bool lost;
    struct rsp_reader reader;
    struct rsp_item answer; /* the last */
};

/* Stops the process, and waits out what gdb had asked. False when the server does not answer. Unless it is `trusted` to
 * be alive, it has only a moment for that. */
bool talk_begin(struct talk *talk, struct ledger *ledger, int fd, bool trusted, int64_t deadline);
/* Closes our side, and waits for the server to leave. */
void talk_dismiss(struct talk *talk);
void talk_end(struct talk *talk);

/* These give the answer's body, which is good until the next question; or null. The second frees the buffer. */
const char *talk_ask(struct talk *talk, const char *format, ...) PRINTF(2);
const char *talk_send(struct talk *talk, struct buffer *packet);
/* Lets the process run until something stops it, or for a moment. The tracker then says what did. False once it has
 * exited. */
bool talk_run(struct talk *talk);
