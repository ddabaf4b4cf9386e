#include "rescue.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "probe/process.h"
#include "rights.h"

enum { SEIZE_SECONDS = 2 };

#if defined(__aarch64__)
/* A set is a word whose lowest byte counts the slots, and two words for each slot. */
static void clear_thread(pid_t thread) {
    static const long sets[] = {NT_ARM_HW_BREAK, NT_ARM_HW_WATCH};
    for (size_t i = 0; i < COUNT(sets); i++) {
        uint64_t words[1 + 2 * 16] = {0};
        struct iovec first = {words, sizeof *words};
        if (ptrace(PTRACE_GETREGSET, thread, sets[i], &first) == 0)
            ptrace(PTRACE_SETREGSET, thread, sets[i],
                   &(struct iovec){words, (1 + 2 * min_size(words[0] & 0xff, 16)) * sizeof *words});
    }
}
#else
static void clear_thread(pid_t thread) {
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, u_debugreg[7]), 0L);
}
#endif

static void clear_threads(pid_t pid) {
    AUTO_FREE char *folder = xformat("/proc/%d/task", pid);
    FOREACH_IN(name, folder_names(folder)) {
        pid_t thread = (pid_t)strtol(name, NULL, 10);
        int status = 0;
        if (ptrace(PTRACE_SEIZE, thread, 0L, 0L) < 0 || ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) < 0 ||
            waitpid(thread, &status, __WALL) < 0)
            continue;
        clear_thread(thread);
        bool has_signal = WIFSTOPPED(status) && status >> 16 == 0 && WSTOPSIG(status) != SIGTRAP;
        ptrace(PTRACE_DETACH, thread, 0L, has_signal ? (long)WSTOPSIG(status) : 0L);
    }
}

/* In a child, whose death lets go of a thread that is stuck in the kernel. */
void rescue_debug_registers(const struct ledger *ledger) {
    bool any = false;
    LEDGER_FOREACH(each, ledger)
        any |= each->type != 0 && each->type != BREAKPOINT_DEVICE;
    pid_t child = any ? fork() : -1;
    if (child == 0) {
        alarm(SEIZE_SECONDS);
        clear_threads(ledger->target);
        _exit(0);
    }
    if (child > 0)
        spawn_wait(child);
}

bool rescuer_start(struct rescuer *rescuer, const char *path, pid_t target) {
    if (!path || !*path || hidden_scratch_make(&rescuer->scratch) < 0)
        return false;
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv environment = environment_with(environ, PATH("TMPDIR=%s", rescuer->scratch.path));
    STRV_ADD_ALL(&argv, path, "--once", "--attach", "-", PATH("%d", target));
    struct spawn how = {argv.items,       environment.items, "/",
                        {-1, -1, -1, -1}, .steadfast = true, .prepare = rights_of_rescuer};
    return (rescuer->fd = spawn_connected(how, 2, &rescuer->pid)) >= 0;
}

void rescuer_stop(struct rescuer *rescuer) {
    closep(&rescuer->fd);
    if (rescuer->pid > 0) {
        kill(-rescuer->pid, SIGKILL);
        spawn_wait(rescuer->pid);
    }
    hidden_scratch_remove(&rescuer->scratch);
}
