/* The board's gdb, driven by commands, and what it makes of a crash: a backtrace on standard error, and a core. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/memory.h"

struct driven_gdb {
    int fd;
    pid_t pid;
    struct buffer answer;
    bool lost;
};

/* The arguments end with a null. With `passes`, its program can have our descriptors 0 to 2, as 7 to 9. False after
 * saying why. */
bool gdb_start(struct driven_gdb *gdb, const char *path, const char *const *arguments, bool passes);
void gdb_tell(struct driven_gdb *gdb, const char *command);
/* Reads once. True when the answer is whole, or gdb is lost. */
bool gdb_hear(struct driven_gdb *gdb);
/* Both of those. Gives what gdb printed. */
const char *gdb_ask(struct driven_gdb *gdb, const char *format, ...) PRINTF(2);

/* A signal that a thread has been given. */
struct blow {
    pid_t pid, thread;
    int number;
    int64_t due; /* for one that has a handler: when to look whether that has returned */
};
/* Whether the kernel would dump core for it. A handler that raises it again brings us here once more. */
bool blow_is_fatal(const struct blow *blow);
/* Sets `due`, if the signal is that of a fault. */
bool blow_is_fault(struct blow *blow);
/* The first only reads /proc, and may be wrong where it says yes. The second asks about gdb's current thread. */
bool blow_may_be_in_handler(const struct blow *blow);
bool gdb_is_in_handler(struct driven_gdb *gdb);

/* Beside the core: JSON with the "program" and the "libraries" that it goes with, and by path the "copies" to take in
 * place of those that a rebuild may replace. */
#define AUTOPSY_NOTE "crash.json"
enum { AUTOPSY_NOTE_LIMIT = 1 << 19 };

/* Keeps a file as it is now, by a hard link beside the core. Gives that link's path, or null. For a file that was
 * `replaced` since, it only looks for an earlier link. */
char *autopsy_pin(const char *core, const char *path, bool replaced);

/* The core may be null. */
void autopsy(struct driven_gdb *gdb, const struct blow *blow, const char *headline, const char *core);
/* For a crash that gdb has not seen come. */
char *blow_headline(const struct blow *blow, const char *sequel);
#define HANDLER_IS_STUCK ", and its handler has not returned, so it is killed"
