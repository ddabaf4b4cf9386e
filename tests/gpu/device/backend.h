/* The debugger's back end: the three FIFOs to cuda-gdb or its server, the events, and attaching and detaching. What a
 * debugger does not undo stays as it is, so that a test can see it. */
#pragma once

#include "device.h"

enum { EVENT_BYTES = 92, CAPABILITY_SUSPEND_EVENTS = 2 };

struct backend {
    struct device *device;
    int requests, replies, wakeups; /* -1 without a debugger */
    struct buffer in;

    enum {
        DEBUGGER_ABSENT,
        DEBUGGER_ARRIVING, /* it has called cudbgApiAttach(), and has yet to initialise and let the program run */
        DEBUGGER_PRESENT,
        DEBUGGER_LEAVING,  /* it has called cudbgApiDetach(), and has yet to ask for the cleanup */
        DEBUGGER_CLEANING, /* it has asked, and the program has yet to run */
    } debugger;
    uint32_t refusal, wishes;
    uint32_t thread; /* the one to wake */
    bool initialized, has_context, announces_launches;

    struct buffer events;
    bool unacknowledged; /* the program is held until the debugger has acknowledged the events */
};

void backend_take_signal(struct backend *backend, const struct signal *signal);
/* Answers the requests that have come. */
void backend_serve(struct backend *backend);
/* A wake-up that is `repeated` only replaces one that was lost. */
void backend_wake(const struct backend *backend, bool repeated);
void backend_disconnect(struct backend *backend);

/* These tell a debugger, if there is one. */
void backend_announce_context(struct backend *backend);
void backend_announce_module(struct backend *backend, uint64_t id);
void backend_announce_launch(struct backend *backend);
/* Of the device, at a breakpoint or a fault. */
void backend_announce_stop(struct backend *backend);
