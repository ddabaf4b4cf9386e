/* Timers, descriptors and signals on the thread's one sd-event loop, each with a plain callback. A zeroed watch is off,
 * and a callback may cancel its own watch and free its owner. */
#pragma once

#include <systemd/sd-event.h>

#include "base/memory.h"

typedef void (*watch_callback)(void *owner);

struct watch {
    sd_event_source *source;
    watch_callback notify;
    void *owner;
    uint32_t seen; /* the epoll events, or the signal, that caused this call */
};

/* Waits for one event, and calls its callback. Never for a callback to call. */
void loop_turn(void);
/* Turns until the descriptor, which may be -1, has something to read. False once the deadline has passed. */
bool loop_await(int fd, int64_t deadline);

/* Each of these replaces what the watch was. The first two fire once: after that time, or when the loop is free. */
void watch_time(struct watch *watch, int64_t milliseconds, watch_callback notify, void *owner);
void watch_soon(struct watch *watch, watch_callback notify, void *owner);
/* Blocks the signal for good. */
void watch_signal(struct watch *watch, int number, watch_callback notify, void *owner);
/* Returns 0 or a negative errno. */
int watch_fd(struct watch *watch, int fd, uint32_t events, watch_callback notify, void *owner);
void watch_events(struct watch *watch, uint32_t events);
void watch_cancel(struct watch *watch);
#define AUTO_WATCH CLEANUP(watch_cancel)
/* A callback for an owner that is a bool. */
void set_true(void *flag);
