/* A socket with a queue in each direction. Its owner is told after each event, and may then free it. */
#pragma once

#include "base/buffer.h"
#include "loop/watch.h"

/* Past this much in a queue, whoever fills it is paused. */
enum { BACKLOG = 256 * 1024 };

struct channel {
    int fd;
    struct buffer in, out;
    bool open;
    bool ended;  /* nothing more will come */
    bool paused; /* the owner's wanted; it takes effect at channel_flush() */
    /* `out` had to wait. An event follows even if a flush empties it first, as the owner may have paused its source. */
    bool backed_up;
    struct watch watch;
    watch_callback notify;
    void *owner;
};

/* Takes the descriptor, also when it fails. */
bool channel_open(struct channel *channel, int fd, watch_callback notify, void *owner);
/* Sends what it can. Call it after adding to `out` or changing `paused`. */
void channel_flush(struct channel *channel);
/* Takes a zeroed channel too. */
void channel_close(struct channel *channel);
