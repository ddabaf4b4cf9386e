#include "follower.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "preload/names.h"
#include "probe/process.h"

enum { PATIENCE_MS = 10000, LOOK_US = 100, MOST_REPORTS = 3, MOST_HANDLED = 64 };

void follower_adopt(struct held *child) {
    long options =
        PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    long r = 0;
    for (int64_t deadline = now_ms() + PATIENCE_MS;
         (r = ptrace(PTRACE_SEIZE, child->pid, 0L, options)) < 0 && kill(child->pid, 0) == 0 && now_ms() < deadline;)
        usleep(LOOK_US);
    /* The stop is left for follower_serve() to end. */
    if (r == 0 && ptrace(PTRACE_INTERRUPT, child->pid, 0L, 0L) == 0)
        waitid(P_PID, (id_t)child->pid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT | __WALL);
    held_release(child);
}

/* It stops before it runs another instruction. Another thread may be crashing too, and must not end the process yet. */
static void leave_stopped(pid_t pid, pid_t thread, int signal) {
    syscall(SYS_tgkill, pid, thread, SIGSTOP);
    ptrace(PTRACE_DETACH, thread, 0L, (long)(crash_signal_name(signal) ? 0 : signal));
}

static void let_go(const struct blow *blow) {
    int status = 0;
    tracee_admit_descendants(blow->thread);
    leave_stopped(blow->pid, blow->thread, 0);
    bool busy = true;
    for (int64_t deadline = now_ms() + PATIENCE_MS; busy && now_ms() < deadline; usleep(LOOK_US)) {
        busy = false;
        FOREACH_IN(name, folder_names(PATH("/proc/%d/task", blow->pid))) {
            pid_t id = (pid_t)strtol(name, NULL, 10);
            AUTO_PROCESS struct process thread = {0};
            busy |= process_read(id, &thread) && thread.state != 'Z' && thread.state != 'T';
            if (thread.tracer && waitpid(id, &status, WNOHANG | __WALL) > 0)
                leave_stopped(blow->pid, id, status >> 16 ? 0 : WSTOPSIG(status));
        }
    }
}

/* cuda-gdb would call into the driver if it saw that at the attach, and the process may hold any lock. */
static void examine(struct follower *follower, const struct blow *blow, bool is_fatal) {
    struct driven_gdb gdb = {0};
    let_go(blow);
    setenv(SHIM_ATTACH_VARIABLE, "1", true);
    bool has_gdb = gdb_start(&gdb, follower->gdb, (const char *[]){"-iex", "set auto-solib-add off", NULL}, false);
    gdb_ask(&gdb, "attach %d", blow->pid);
    AUTO_FREE char *fault = spawn_failure(0, &gdb.answer);
    if (has_gdb && !(has_gdb = strstr(gdb_ask(&gdb, "info inferiors\nsharedlibrary"), " process ")))
        log_error("process %d has got %s, but the board's debugger cannot attach: %s", blow->pid,
                  crash_signal_name(blow->number), fault);
    const char *number = after_prefix(gdb_ask(&gdb, "thread find LWP %d[^0-9]*$", blow->thread), "Thread ");
    if (number)
        gdb_ask(&gdb, "thread %ld", strtol(number, NULL, 10));
    bool is_dead = is_fatal || gdb_is_in_handler(&gdb);
    if (is_dead && has_gdb)
        autopsy(&gdb, blow, BRIEF(blow_headline(blow, is_fatal ? "" : HANDLER_IS_STUCK)),
                follower->reports++ ? NULL : follower->core);
    gdb_ask(&gdb, "detach");
    if (gdb.pid > 0 && kill(gdb.pid, SIGKILL) == 0)
        spawn_wait(gdb.pid);
    closep(&gdb.fd);
    buffer_free(&gdb.answer);
    syscall(SYS_tgkill, blow->pid, blow->thread, is_fatal ? blow->number : is_dead ? SIGKILL : 0);
    kill(blow->pid, SIGCONT);
}

static void take_stop(struct follower *follower, pid_t thread, int status) {
    AUTO_PROCESS struct process process = {0};
    bool counts = !(status >> 16) && crash_signal_name(WSTOPSIG(status)) && process_read(thread, &process);
    struct blow blow = {process.leader, thread, WSTOPSIG(status)};
    if (counts && blow_is_fatal(&blow) && follower->reports < MOST_REPORTS) {
        examine(follower, &blow, true);
        return;
    }
    /* Only a thread's last one matters. A Java program handles thousands. */
    for (size_t i = follower->handled.count; counts && i-- > 0;)
        if (follower->handled.items[i].thread == thread)
            follower->handled.items[i] = follower->handled.items[--follower->handled.count];
    if (counts && blow_is_fault(&blow) && follower->handled.count < MOST_HANDLED)
        *VEC_ADD(follower->handled) = blow;
    tracee_pass(thread, status);
}

int64_t follower_serve(struct follower *follower, pid_t own_child) {
    int status = 0;
    for (siginfo_t next = {0};
         waitid(P_ALL, 0, &next, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && next.si_pid && next.si_pid != own_child;
         next.si_pid = 0)
        if (waitpid(next.si_pid, &status, __WALL) > 0 && WIFSTOPPED(status))
            take_stop(follower, next.si_pid, status);
    int64_t due = NO_DEADLINE;
    for (size_t i = follower->handled.count; i-- > 0;) {
        struct blow blow = follower->handled.items[i];
        due = blow.due < due ? blow.due : due;
        if (now_ms() < blow.due)
            continue;
        follower->handled.items[i] = follower->handled.items[--follower->handled.count];
        if (blow_may_be_in_handler(&blow) && ptrace(PTRACE_INTERRUPT, blow.thread, 0L, 0L) == 0 &&
            waitpid(blow.thread, &status, __WALL) > 0 && WIFSTOPPED(status))
            status >> 16 == PTRACE_EVENT_STOP ? examine(follower, &blow, false)
                                              : take_stop(follower, blow.thread, status);
    }
    return due;
}
