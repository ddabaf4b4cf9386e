#include "watch.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/io.h"

static int on_soon(sd_event_source *source, void *data) {
    struct watch *watch = data;
    (void)source;
    watch->notify(watch->owner);
    return 0;
}

static int on_time(sd_event_source *source, uint64_t now, void *data) {
    (void)now;
    return on_soon(source, data);
}

static int on_fd(sd_event_source *source, int fd, uint32_t events, void *data) {
    (void)fd;
    ((struct watch *)data)->seen = events;
    return on_soon(source, data);
}

/* Only a lack of memory makes these fail, and a lost timer would be a lost limit. */
static void must(int result) {
    if (result < 0)
        abort();
}

static bool is_over(sd_event *event) {
    return sd_event_get_state(event) == SD_EVENT_FINISHED;
}

void watch_time(struct watch *watch, sd_event *event, int64_t milliseconds, void (*notify)(void *), void *owner) {
    uint64_t when = (uint64_t)(now_ms() + milliseconds) * 1000;
    watch->notify = notify;
    watch->owner = owner;
    if (is_over(event))
        return;
    if (!watch->source)
        must(sd_event_add_time(event, &watch->source, CLOCK_MONOTONIC, when, 0, on_time, watch));
    must(sd_event_source_set_time(watch->source, when));
    must(sd_event_source_set_enabled(watch->source, SD_EVENT_ONESHOT));
}

void watch_soon(struct watch *watch, sd_event *event, void (*notify)(void *), void *owner) {
    watch->notify = notify;
    watch->owner = owner;
    if (is_over(event))
        return;
    /* A source that is always ready would keep its turn for ever; a new one queues behind the others. */
    watch_cancel(watch);
    must(sd_event_add_defer(event, &watch->source, on_soon, watch));
}

int watch_fd(struct watch *watch, sd_event *event, int fd, uint32_t events, void (*notify)(void *), void *owner) {
    watch_cancel(watch);
    watch->notify = notify;
    watch->owner = owner;
    int r = sd_event_add_io(event, &watch->source, fd, events, on_fd, watch);
    return r < 0 ? r : 0;
}

void watch_events(struct watch *watch, uint32_t events) {
    if (watch->source)
        sd_event_source_set_io_events(watch->source, events);
}

void watch_cancel(struct watch *watch) {
    watch->source = sd_event_source_unref(watch->source);
}
