/* Descriptors and deadlines. Functions that return int give 0 or a negative errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Milliseconds on the monotonic clock. A deadline is a value of it. */
int64_t now_ms(void);
#define NO_DEADLINE INT64_MAX
/* A deadline as a timeout for poll(). */
int poll_timeout(int64_t deadline);

/* Waits for poll events; -ETIMEDOUT at the deadline. */
int wait_for(int fd, short events, int64_t deadline);
int write_all(int fd, const void *data, size_t length);
/* -EPIPE when the input ends early. */
int read_exactly(int fd, void *data, size_t length, int64_t deadline);
int set_nonblocking(int fd);
/* A descriptor for the same output that buffer_pour() does not wait on. */
int open_outlet(int fd);
/* Unix sockets, of a type as socket() takes it. A path that starts with @ is an abstract one. These return the
 * descriptor. */
int listen_at(const char *path, int type);
int connect_to(const char *path, int type);
/* Turns off Nagle's delay, and has the kernel drop a link that was silent for about this long. */
void tune_tcp(int fd, unsigned silent_seconds);
