#include "steps.h"

#include <signal.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The stop that the server has yet to hear of. */
static struct {
    pid_t thread;
    int status;
    siginfo_t signal;
} held;

static bool request(long what, pid_t thread, size_t size, void *data) {
    return syscall(SYS_ptrace, what, (long)thread, size, data) == 0;
}

/* Only PTRACE_CONT ends the stepping. With a SIGTRAP pending, the thread stops again before its next instruction. */
bool steps_take(pid_t thread, int *status, bool stepping) {
    uint64_t blocked = 0;
    if (thread == held.thread) {
        held.thread = 0;
        if (*status == W_STOPCODE(SIGTRAP) && request(PTRACE_SETSIGINFO, thread, 0, &held.signal))
            *status = held.status;
        return false;
    }
    if (!stepping || held.thread || !WIFSTOPPED(*status) || *status >> 16 ||
        !request(PTRACE_GETSIGINFO, thread, 0, &held.signal) ||
        !request(PTRACE_GETSIGMASK, thread, sizeof blocked, &blocked) || blocked >> (SIGTRAP - 1) & 1 ||
        syscall(SYS_tkill, (long)thread, (long)SIGTRAP) < 0 || !request(PTRACE_CONT, thread, 0, NULL))
        return false;
    held.thread = thread;
    held.status = *status;
    return true;
}
