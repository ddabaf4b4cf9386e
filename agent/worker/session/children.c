#include "children.h"

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"

/* A new process is looked at a few times, since it takes a moment to start its program. */
enum { LOOK_MS = 10, LOOKS = 8, MOST_AT_ONCE = 100, MAX_NAMES = 5, MAX_DEPTH = 20 };

/* A worker does one job. */
static pid_t newest[LOOKS];
static int64_t next_look;
static struct strv names;

static pid_t last_pid(void) {
    AUTO_FREE char *text = file_text("/proc/loadavg");
    return text && strrchr(text, ' ') ? (pid_t)strtol(strrchr(text, ' '), NULL, 10) : 0;
}

/* The ancestor of a process that one of our debuggers traces, or 0. */
static pid_t debugged_ancestor(pid_t pid) {
    pid_t found = 0;
    for (int depth = 0; depth < MAX_DEPTH && pid != getpid(); depth++) {
        AUTO_PROCESS struct process process = {0};
        if (!process_read(pid, &process) || (!depth && (process.tracer || process.leader != pid)))
            return 0;
        found = process.tracer ? pid : found;
        pid = process.parent;
    }
    return pid == getpid() ? found : 0;
}

static void look_at(struct server_link *link, pid_t pid) {
    pid_t launcher = debugged_ancestor(pid);
    AUTO_FREE char *path = launcher ? path_of_symlink(PATH("/proc/%d/exe", pid)) : NULL;
    if (!path || process_shares(pid, launcher, "exe") || is_interpreter(path) ||
        after_prefix(basename(path), "cudbg") || is_one_of(FOLDER_OF(path), "/bin /sbin /usr/bin /usr/sbin") ||
        strv_find(&names, basename(path)) >= 0)
        return;
    strv_add(&names, basename(path));
    AUTO_FREE char *all = strv_join(&names, ", ");
    replace(&link->advice,
            xformat("jetson-debug: the debugger did not follow what the program started: %s. To debug %s, "
                    "add --child %s\n",
                    BRIEF(printable(all)), names.count > 1 ? "one of them" : "that",
                    names.count > 1 ? "NAME" : BRIEF(printable(QUOTED(all)))));
}

static int64_t advance(void *link) {
    if (now_ms() < next_look || names.count >= MAX_NAMES)
        return names.count >= MAX_NAMES ? NO_DEADLINE : next_look;
    pid_t oldest = newest[0];
    memmove(newest, newest + 1, sizeof newest - sizeof *newest);
    newest[LOOKS - 1] = last_pid();
    for (pid_t pid = newest[LOOKS - 1]; pid > oldest && pid > newest[LOOKS - 1] - MOST_AT_ONCE; pid--)
        look_at(link, pid);
    return next_look = now_ms() + LOOK_MS;
}

static bool watch(UNUSED void *link, UNUSED struct pollfd fds[PART_FDS]) {
    return true;
}

static void serve(UNUSED void *link, UNUSED const struct pollfd fds[PART_FDS]) {
}

static void reaped(UNUSED void *link, UNUSED pid_t pid, UNUSED int status) {
}

void children_watch(struct server_link *link) {
    static const struct loop_part part = {advance, watch, serve, reaped};
    for (size_t i = 0; i < LOOKS; i++)
        newest[i] = last_pid();
    loop_add(link->loop, &part, link);
}
