/* Preloaded into the board's gdb. To stop its program, gdb sends SIGINT, which it never sees arrive if the program
 * blocks it or takes it with sigwait(). So this sends SIGSTOP, and tells gdb that it was SIGINT.
 *
 * It runs in a program that is not ours, so it uses nothing but the C library. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUR_MARK = 0x6a64 };

/* Nothing would ever wake any other process. */
static bool is_our_tracee(pid_t pid) {
    char text[1024] = "";
    char line[32];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    int fd = open(line, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (fd >= 0)
        close(fd);
    snprintf(line, sizeof line, "\nTracerPid:\t%d\n", getpid());
    return length > 0 && strstr(text, line);
}

/* A negative pid is a process group, whose leader is the program. */
int kill(pid_t pid, int sig) {
    if (sig == SIGINT && is_our_tracee(abs(pid)))
        return sigqueue(abs(pid), SIGSTOP, (union sigval){.sival_int = OUR_MARK});
    return (int)syscall(SYS_kill, (long)pid, (long)sig);
}

pid_t waitpid(pid_t pid, int *stat_loc, int options) {
    siginfo_t stop;
    pid_t found = (pid_t)syscall(SYS_wait4, (long)pid, stat_loc, (long)options, NULL);
    if (found > 0 && stat_loc && *stat_loc == W_STOPCODE(SIGSTOP) &&
        syscall(SYS_ptrace, (long)PTRACE_GETSIGINFO, (long)found, NULL, &stop) == 0 && stop.si_code == SI_QUEUE &&
        stop.si_value.sival_int == OUR_MARK)
        *stat_loc = W_STOPCODE(SIGINT);
    return found;
}
