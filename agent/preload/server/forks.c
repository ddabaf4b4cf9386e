/* Preloaded into the server. NVIDIA's does not trace forks, and aborts if it is told of one, so a child would inherit
 * the breakpoints and die of the first that it meets. This traces forks behind the server's back, takes the traps out
 * of each child and lets it go. It stays out of the way of a server that traces forks itself.
 *
 * It runs in a program that is not ours, so it uses nothing but the C library. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hardware.h"
#include "rsp/registers.h"
#include "steps.h"

enum { PID_LIMIT = 1 << 22, KNOWN = 0xff };

/* A word of code in which the server has put traps. */
struct patch {
    off_t address;
    char original[sizeof(long)], patched[sizeof(long)];
};

static struct patch *patches;
static size_t patch_count;
static bool guarding;
static pid_t trapped;  /* the thread that has just stopped with SIGTRAP */
static pid_t attached; /* the process that the server has attached to, and not yet let go */
/* By thread: 0 if the server has not touched it; else the request that last resumed it, or KNOWN. */
static unsigned char threads[PID_LIMIT];

static long trace(long request, pid_t pid, long data) {
    return syscall(SYS_ptrace, request, (long)pid, 0L, data);
}

static struct patch *patch_at(off_t address) {
    for (size_t i = 0; i < patch_count; i++)
        if (patches[i].address == address)
            return &patches[i];
    return NULL;
}

static void note_write(off_t address, const char *before, const char *after) {
    struct patch fresh = {.address = address};
    struct patch *known = patch_at(address);
    /* Where the word is not as we left it, other code has been mapped there. */
    memcpy(fresh.original, known && memcmp(known->patched, before, sizeof(long)) == 0 ? known->original : before,
           sizeof(long));
    memcpy(fresh.patched, after, sizeof(long));
    for (size_t at = 0; at < sizeof(long); at += TRAP_KIND)
        if (memcmp(after + at, TRAP_CODE, TRAP_KIND) != 0)
            memcpy(fresh.original + at, after + at, TRAP_KIND);
    bool traps = memcmp(fresh.original, fresh.patched, sizeof(long)) != 0;
    struct patch *more = traps && !known ? realloc(patches, (patch_count + 1) * sizeof *patches) : NULL;
    if (more)
        (patches = more)[patch_count++] = fresh;
    else if (known)
        *known = traps ? fresh : patches[--patch_count];
}

/* Code that is not as we expect it is left alone. */
static void swap_traps(pid_t pid, bool insert) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    for (const struct patch *patch = patches; memory >= 0 && patch < patches + patch_count; patch++) {
        char now[sizeof(long)];
        if (pread(memory, now, sizeof now, patch->address) == sizeof now &&
            memcmp(now, insert ? patch->original : patch->patched, sizeof now) == 0)
            syscall(SYS_pwrite64, memory, insert ? patch->patched : patch->original, sizeof now, patch->address);
    }
    if (memory >= 0)
        close(memory);
}

static void release(pid_t child) {
    swap_traps(child, false);
    trace(PTRACE_DETACH, child, 0);
}

/* If the worker is gone too, the server leaves at the end of its input, with its traps still in place. */
__attribute__((destructor)) static void take_traps_out(void) {
    if (attached)
        swap_traps(attached, false);
}

/* From gdb 13, the server writes to /proc/PID/mem. */
ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset) {
    off_t word = offset & ~(off_t)(sizeof(long) - 1);
    char before[sizeof(long)];
    char after[sizeof(long)];
    bool small = n <= sizeof before && pread(fd, before, sizeof before, word) == sizeof before;
    ssize_t count = syscall(SYS_pwrite64, fd, buf, n, offset);
    if (small && count > 0 && pread(fd, after, sizeof after, word) == sizeof after)
        note_write(word, before, after);
    return count;
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset) {
    return pwrite64(fd, buf, n, offset);
}

#if defined(__x86_64__)
/* A trap leaves the thread behind itself. The server reads that, and corrects only its own copy until the thread next
 * runs. Were it to die before, the thread would go on in the middle of an instruction. */
static void rewind_trap(enum __ptrace_request request, pid_t pid, long data) {
    siginfo_t stop;
    if (request != PTRACE_GETREGS || pid != trapped || trace(PTRACE_GETSIGINFO, pid, (long)&stop) < 0)
        return;
    trapped = 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ptrace() takes its pointers as numbers */
    long trap = (long)((const struct user_regs_struct *)data)->rip - 1;
    const struct patch *patch = patch_at(trap & ~(long)(sizeof(long) - 1));
    if (stop.si_code == SI_KERNEL && patch &&
        patch->patched[trap - patch->address] != patch->original[trap - patch->address])
        syscall(SYS_ptrace, (long)PTRACE_POKEUSER, (long)pid, offsetof(struct user, regs.rip), trap);
}
#else
#define rewind_trap(...) (void)trapped
#endif

long ptrace(enum __ptrace_request request, ...) {
    static long (*real)(enum __ptrace_request, ...);
    if (!real)
        real = (long (*)(enum __ptrace_request, ...))dlsym(RTLD_NEXT, "ptrace");
    va_list arguments;
    va_start(arguments, request);
    pid_t pid = va_arg(arguments, pid_t);
    long address = va_arg(arguments, long);
    long data = va_arg(arguments, long);
    va_end(arguments);

    unsigned char *thread = &threads[(unsigned)pid % PID_LIMIT];
    bool resumes = request == PTRACE_CONT || request == PTRACE_SINGLESTEP || request == PTRACE_SYSCALL;
    *thread = request == PTRACE_DETACH ? 0 : resumes ? (unsigned char)request : *thread ? *thread : KNOWN;
    if (request == PTRACE_ATTACH && !attached)
        attached = pid;
    if (request == PTRACE_DETACH)
        take_traps_out();
    if (request == PTRACE_DETACH && pid == attached)
        attached = 0;
    if (request == PTRACE_SETOPTIONS && data & PTRACE_O_TRACECLONE) {
        guarding = !(data & PTRACE_O_TRACEFORK);
        data |= guarding ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE : 0;
    }
    if (attached)
        hardware_note(request, pid, address, data);
    long before = 0;
    bool writes = (request == PTRACE_POKETEXT || request == PTRACE_POKEDATA) &&
                  syscall(SYS_ptrace, (long)PTRACE_PEEKTEXT, (long)pid, address, &before) == 0;
    long result = real(request, pid, address, data);
    if (writes && result == 0)
        note_write(address, (const char *)&before, (const char *)&data);
    if (attached && result == 0)
        rewind_trap(request, pid, data);
    return result;
}

/* A thread that is not its process's first has another's id as its group's. */
static bool is_process(pid_t pid) {
    return syscall(SYS_tgkill, pid, pid, 0) == 0 || errno == EPERM;
}

/* True when the stop was ours. A child's first stop can come before its parent's or after it. */
static bool take_stop(pid_t pid, int status) {
    int event = status >> 16;
    unsigned long child = 0;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
        trace(PTRACE_GETEVENTMSG, pid, (long)&child);
        if (child && syscall(SYS_wait4, child, &status, __WALL, NULL) > 0 && WIFSTOPPED(status))
            release((pid_t)child);
    } else if (event == PTRACE_EVENT_VFORK_DONE) {
        /* That child had the parent's memory. */
        swap_traps(pid, true);
    } else if (WSTOPSIG(status) == SIGSTOP && !threads[pid] && is_process(pid)) {
        release(pid);
        return true;
    } else {
        return false;
    }
    trace(threads[pid] && threads[pid] != KNOWN ? threads[pid] : PTRACE_CONT, pid, 0);
    return true;
}

pid_t waitpid(pid_t pid, int *stat_loc, int options) {
    int status = 0;
    pid_t found = 0;
    do
        found = (pid_t)syscall(SYS_wait4, (long)pid, &status, (long)options, NULL);
    while (found > 0 && ((guarding && WIFSTOPPED(status) && take_stop(found, status)) ||
                         steps_take(found, &status, attached && threads[found] == PTRACE_SINGLESTEP)));
    if (found > 0 && !WIFSTOPPED(status))
        threads[found] = 0;
    if (found > 0 && (!WIFSTOPPED(status) || status >> 16 == PTRACE_EVENT_EXEC))
        hardware_forget(found);
    if (found > 0 && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP)
        trapped = found;
    if (found > 0 && stat_loc)
        *stat_loc = status;
    return found;
}
