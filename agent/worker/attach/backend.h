/* The driver's debugger back end, which controls the GPU for an attached process. We reach it through the server or,
 * once that has died, through its FIFOs. */
#pragma once

#include "rsp/cuda.h"
#include "talk.h"

struct backend_fifos {
    int requests, answers, wakeups;
};
#define NO_FIFOS \
    { -1, -1, -1 }
/* Opens the FIFOs that the server has open, so that the back end outlives it. */
void backend_hold(struct backend_fifos *fifos, pid_t server);
void backend_let_go(struct backend_fifos *fifos);

struct backend {
    struct talk *talk;
    const struct backend_fifos *fifos; /* set only when the server is dead */
    bool detached;                     /* it has said that a cleanup is complete */
};

/* True for success. `first` is the request's first argument. */
bool backend_tell(struct backend *backend, enum cuda_number number, uint32_t first);
/* Takes away the breakpoints and whatever else would stop a kernel for the debugger. */
void backend_disarm(struct backend *backend);
/* Acknowledges the events that hold the program, and resumes every device. */
void backend_release(struct backend *backend);
