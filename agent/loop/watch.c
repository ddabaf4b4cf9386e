#include "loop/watch.h"

#include "base/io.h"
#include "base/spawn.h"

#define AUTO_LOOP CLEANUP(sd_event_unrefp) sd_event *

/* Only a lack of memory makes these fail, and a lost timer would be a lost limit. */
static void must(int result) {
    if (result < 0)
        abort();
}

/* It lasts as long as any watch. */
static sd_event *the_loop(void) {
    sd_event *loop = NULL;
    must(sd_event_default(&loop));
    return loop;
}

void loop_turn(void) {
    AUTO_LOOP loop = the_loop();
    must(sd_event_run(loop, UINT64_MAX));
}

static int fire(struct watch *watch, uint32_t seen) {
    watch->seen = seen;
    watch->notify(watch->owner);
    return 0;
}

static int on_soon(UNUSED sd_event_source *source, void *watch) {
    return fire(watch, 0);
}

static int on_time(UNUSED sd_event_source *source, UNUSED uint64_t now, void *watch) {
    return fire(watch, 0);
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *info, void *watch) {
    return fire(watch, info->ssi_signo);
}

static int on_fd(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *watch) {
    return fire(watch, events);
}

/* A new source queues behind the others, where one that is always ready would keep its turn for ever. */
static sd_event *renew(struct watch *watch, watch_callback notify, void *owner) {
    sd_event *loop = the_loop();
    watch_cancel(watch);
    *watch = (struct watch){.notify = notify, .owner = owner};
    return loop;
}

void watch_time(struct watch *watch, int64_t milliseconds, watch_callback notify, void *owner) {
    AUTO_LOOP loop = renew(watch, notify, owner);
    uint64_t when = (uint64_t)(now_ms() + milliseconds) * 1000;
    must(sd_event_add_time(loop, &watch->source, CLOCK_MONOTONIC, when, 1, on_time, watch));
}

void watch_soon(struct watch *watch, watch_callback notify, void *owner) {
    AUTO_LOOP loop = renew(watch, notify, owner);
    must(sd_event_add_defer(loop, &watch->source, on_soon, watch));
}

void watch_signal(struct watch *watch, int number, watch_callback notify, void *owner) {
    AUTO_LOOP loop = renew(watch, notify, owner);
    block_signal(number);
    must(sd_event_add_signal(loop, &watch->source, number, on_signal, watch));
}

int watch_fd(struct watch *watch, int fd, uint32_t events, watch_callback notify, void *owner) {
    AUTO_LOOP loop = renew(watch, notify, owner);
    return fd < 0 ? fd : sd_event_add_io(loop, &watch->source, fd, events, on_fd, watch);
}

void watch_events(struct watch *watch, uint32_t events) {
    if (watch->source)
        sd_event_source_set_io_events(watch->source, events);
}

void watch_cancel(struct watch *watch) {
    watch->source = sd_event_source_unref(watch->source);
}

void set_true(void *flag) {
    *(bool *)flag = true;
}

bool loop_await(int fd, int64_t deadline) {
    AUTO_WATCH struct watch input = {0};
    AUTO_WATCH struct watch timer = {0};
    bool ready = false;
    bool late = false;
    watch_fd(&input, fd, EPOLLIN, set_true, &ready);
    watch_time(&timer, deadline - now_ms(), set_true, &late);
    while (!ready && !late)
        loop_turn();
    return ready;
}
