/* A queue of bytes that is also a string builder. A zeroed buffer is empty. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct buffer {
    char *data; /* followed by a NUL; null until something was added */
    size_t length;
    char *block;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);
#define AUTO_BUFFER CLEANUP(buffer_free)

void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, int character);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF(2);
/* Removes bytes from the front. Pointers into the buffer stay valid until the next addition. */
void buffer_drop(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);
/* The content as a string, never null. */
const char *buffer_text(const struct buffer *buffer);

/* One read(): the bytes added, 0 at the end, or a negative errno. */
ssize_t buffer_read(struct buffer *buffer, int fd);
/* Sends what a socket takes without waiting. 0, or a negative errno when the socket is dead. */
int buffer_send(struct buffer *buffer, int fd);
/* The same for any output. */
int buffer_pour(struct buffer *buffer, int fd);
