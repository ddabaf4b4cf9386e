/* Timers and descriptor watches on sd-event, with one plain callback. A zeroed watch is off, and a callback may
 * cancel its own watch and free its owner. */
#pragma once

#include <systemd/sd-event.h>

struct watch {
    sd_event_source *source;
    void (*notify)(void *owner);
    void *owner;
    uint32_t seen; /* the epoll events that caused this call */
};

/* Fires once. Setting a running timer moves it. */
void watch_time(struct watch *watch, sd_event *event, int64_t milliseconds, void (*notify)(void *), void *owner);
/* Fires once, as soon as the loop is free. */
void watch_soon(struct watch *watch, sd_event *event, void (*notify)(void *), void *owner);
/* Returns 0 or a negative errno. */
int watch_fd(struct watch *watch, sd_event *event, int fd, uint32_t events, void (*notify)(void *), void *owner);
void watch_events(struct watch *watch, uint32_t events);
void watch_cancel(struct watch *watch);
