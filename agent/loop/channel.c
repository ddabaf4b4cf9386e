#include "loop/channel.h"

#include <errno.h>

#include "base/io.h"

void channel_flush(struct channel *channel) {
    if (!channel->open)
        return;
    /* What the other side said before it stopped listening is still to be read. */
    if (buffer_send(&channel->out, channel->fd) < 0)
        buffer_clear(&channel->out);
    channel->backed_up |= channel->out.length > 0;
    watch_events(&channel->watch, EPOLLRDHUP | (channel->paused ? 0 : EPOLLIN) | (channel->backed_up ? EPOLLOUT : 0));
}

static void on_event(void *owner) {
    struct channel *channel = owner;
    /* After a hang-up the rest is read even when paused: it is no more than the socket's buffer. */
    if (channel->watch.seen & ~(uint32_t)EPOLLOUT) {
        ssize_t count = buffer_read(&channel->in, channel->fd);
        channel->ended = count <= 0 && count != -EAGAIN;
    }
    if (channel->watch.seen & EPOLLOUT) {
        channel->backed_up = false;
        channel_flush(channel);
    }
    if (channel->ended)
        watch_cancel(&channel->watch);
    channel->notify(channel->owner);
}

bool channel_open(struct channel *channel, int fd, watch_callback notify, void *owner) {
    *channel = (struct channel){.fd = fd, .open = true, .notify = notify, .owner = owner};
    if (set_nonblocking(fd) == 0 && watch_fd(&channel->watch, fd, EPOLLIN | EPOLLRDHUP, on_event, channel) >= 0)
        return true;
    channel_close(channel);
    return false;
}

void channel_close(struct channel *channel) {
    watch_cancel(&channel->watch);
    if (channel->open)
        closep(&channel->fd);
    buffer_free(&channel->in);
    buffer_free(&channel->out);
    channel->open = false;
}
