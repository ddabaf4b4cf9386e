/* The one way in which our programs start others. A child gets default signal handling and only the descriptors
 * named here. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct spawn {
    char *const *argv;                    /* argv[0] is a path; PATH is not searched */
    char *const *env;                     /* null: ours */
    const char *cwd;                      /* null: ours */
    int fds[4];                           /* what becomes descriptors 0 to 3; -1 is /dev/null, or none for 3 */
    bool own_session;                     /* out of reach of our terminal's signals */
    bool steadfast;                       /* must end in good order, even after our death: blocks SIGTERM and SIGPIPE */
    int on_our_death;                     /* a signal for the child, or 0 */
    bool (*prepare)(const void *context); /* called in the child, last; false, with errno set, fails the start */
    const void *context;
};

/* Returns the pid once exec has succeeded, else a negative errno. */
pid_t spawn(const struct spawn *how);
/* The same in a session of its own, with one socket as its first `count` descriptors. Returns our end of that, or a
 * negative errno. */
int spawn_connected(struct spawn how, int count, pid_t *pid);
/* Waits for a child. Returns its exit code, or 128 plus its signal. */
int spawn_wait(pid_t pid);
/* The same for a status of waitpid(). */
int spawn_exit_code(int status);
/* Null unless it is a signal that dumps core. */
const char *crash_signal_name(int number);
/* Does not reap it. */
bool spawn_has_exited(pid_t pid);

/* Runs a program to its end, with descriptors of our choosing, feeding it `input` (may be null) and keeping the start
 * of both its outputs. Returns as spawn_wait() does, or a negative errno: -ETIMEDOUT when it had to be killed. */
int spawn_capture(struct spawn how, const char *input, int timeout_ms, struct buffer *output);
/* Says how spawn_capture() failed, with the last line that the program printed. */
char *spawn_failure(int result, const struct buffer *output);

/* Closes every descriptor from this one on. */
void close_from(int first);
/* Sets every signal to its default action, unblocked. */
void reset_signals(void);
void block_signal(int number);
/* Another of our programs: beside this one in a build folder, else where it is installed. */
char *helper_path(const char *name);
/* For a process that no longer runs from its own file: the folder of our programs from now on. */
void helpers_are_in(const char *folder);
