#include "descendants.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "wire/job.h"

enum { KILL_MS = 1000, LOOK_MS = 1 };

struct relative {
    pid_t pid, parent, tracer;
};
typedef VEC(struct relative) relative_list;

static bool has_children(void) {
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Those that are alive, each after its parent. */
static relative_list list_descendants(void) {
    AUTO_VEC relative_list all = {0};
    AUTO_VEC pid_list pids = has_children() ? process_list(NULL) : (pid_list){0};
    relative_list found = {0};
    VEC_FOREACH(pid, pids) {
        AUTO_PROCESS struct process process = {0};
        if (process_read(*pid, &process))
            *VEC_ADD(all) = (struct relative){*pid, process.parent, process.state == 'Z' ? 0 : process.tracer};
    }
    for (size_t done = 0; done <= found.count && found.count < all.count; done++)
        VEC_FOREACH(each, all)
            if (each->parent == (done ? found.items[done - 1].pid : getpid()))
                *VEC_ADD(found) = *each;
    return found;
}

static void signal_all(int number) {
    AUTO_VEC relative_list found = list_descendants();
    VEC_FOREACH(each, found)
        kill(each->pid, number);
}

pid_list descendants_traced(void) {
    AUTO_VEC relative_list found = list_descendants();
    pid_list traced = {0};
    VEC_FOREACH(each, found)
        if (each->tracer)
            *VEC_ADD(traced) = each->pid;
    return traced;
}

void descendants_kill_debuggers(pid_t one, pid_t other) {
    AUTO_VEC relative_list found = one || other ? list_descendants() : (relative_list){0};
    /* Backwards, so that a program does not outlive its debugger and run into a trap. */
    for (size_t i = found.count; i-- > 0;) {
        pid_t group = getpgid(found.items[i].pid);
        if (found.items[i].tracer || (group > 0 && (group == one || group == other)))
            kill(found.items[i].pid, SIGKILL);
    }
}

bool descendants_await(int milliseconds, const struct pastime *pastime) {
    for (int64_t deadline = now_ms() + milliseconds;;) {
        pid_t reaped = 0;
        while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            continue;
        if (reaped < 0 || now_ms() >= deadline)
            return reaped < 0;
        if (pastime)
            pastime->until(pastime->context, now_ms() + LOOK_MS);
        else
            usleep(LOOK_MS * 1000);
    }
}

void descendants_end(const struct pastime *pastime) {
    signal_all(SIGTERM);
    signal_all(SIGCONT);
    bool gone = descendants_await(GRACE_MS, pastime);
    for (int64_t deadline = now_ms() + KILL_MS; !gone && now_ms() < deadline; gone = descendants_await(LOOK_MS, NULL))
        signal_all(SIGKILL);
}
