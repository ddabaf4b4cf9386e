#include "base/buffer.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024 };

void buffer_free(struct buffer *buffer) {
    free(buffer->block);
    *buffer = (struct buffer){0};
}

static void reserve(struct buffer *buffer, size_t more) {
    size_t dropped = buffer->block ? (size_t)(buffer->data - buffer->block) : 0;
    size_t needed = buffer->length + more + 1;
    if (dropped + needed <= buffer->capacity)
        return;
    if (dropped)
        memmove(buffer->block, buffer->data, buffer->length);
    /* The slack keeps a full queue from being moved at every addition. */
    if (needed + buffer->length / 2 > buffer->capacity) {
        buffer->capacity = needed + buffer->length / 2 + 64;
        buffer->block = xrealloc(buffer->block, buffer->capacity);
    }
    buffer->data = buffer->block;
}

void buffer_add(struct buffer *buffer, const void *data, size_t length) {
    reserve(buffer, length);
    if (length)
        memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, int character) {
    buffer_add(buffer, &(char){(char)character}, 1);
}

void buffer_format(struct buffer *buffer, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    buffer_add_text(buffer, text);
}

void buffer_drop(struct buffer *buffer, size_t length) {
    if (!length)
        return;
    buffer->data += length;
    buffer->length -= length;
}

void buffer_clear(struct buffer *buffer) {
    buffer_drop(buffer, buffer->length);
}

const char *buffer_text(const struct buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

ssize_t buffer_read(struct buffer *buffer, int fd) {
    char chunk[READ_SIZE];
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
    if (count < 0)
        return -errno;
    buffer_add(buffer, chunk, (size_t)count);
    return count;
}

int buffer_send(struct buffer *buffer, int fd) {
    while (buffer->length) {
        ssize_t count = TEMP_FAILURE_RETRY(send(fd, buffer->data, buffer->length, MSG_DONTWAIT | MSG_NOSIGNAL));
        if (count < 0)
            return errno == EAGAIN ? 0 : -errno;
        buffer_drop(buffer, (size_t)count);
    }
    return 0;
}

int buffer_pour(struct buffer *buffer, int fd) {
    int r = buffer_send(buffer, fd);
    for (ssize_t count = 0; r == -ENOTSOCK && buffer->length; buffer_drop(buffer, (size_t)count))
        if ((count = TEMP_FAILURE_RETRY(write(fd, buffer->data, buffer->length))) < 0)
            return errno == EAGAIN ? 0 : -errno;
    return r == -ENOTSOCK ? 0 : r;
}
