#include "lookout.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "worker/keeper.h"

enum { MAX_SEEN = 30 };

/* A script's name is also that of the env or the shell which starts the real program. */
static bool is_wanted(struct lookout *lookout, pid_t pid) {
    AUTO_STRV struct strv command = process_command(pid);
    AUTO_FREE char *path = path_of_symlink(PATH("/proc/%d/exe", pid));
    AUTO_FREE char *short_name = process_name(NULL, pid);
    const char *program = basename(path ? path : "?");
    if (!lookout->name)
        return !streq(program, "env");
    if (streq(program, lookout->name) ||
        (command.count && !is_one_of(program, "env sh dash bash") && process_is_named(pid, &command, lookout->name)))
        return true;
    if (lookout->seen.count < MAX_SEEN && !streq(program, "env"))
        strv_add_unique(&lookout->seen, is_interpreter(program) && short_name ? short_name : program);
    return false;
}

/* False once the search is over. */
static bool take_event(struct lookout *lookout, pid_t pid, int status) {
    int event = status >> 16;
    if (!WIFSTOPPED(status)) {
        lookout->exit_code = pid == lookout->first ? spawn_exit_code(status) : lookout->exit_code;
        return true;
    }
    if (event == PTRACE_EVENT_EXEC && is_wanted(lookout, pid)) {
        errno = ENOEXEC;
        lookout->outcome = tracee_hold(pid, &lookout->held) ? LOOKOUT_HOLDS : LOOKOUT_FAILED;
        lookout->error = errno;
        return false;
    }
    tracee_pass(pid, status);
    return true;
}

/* When a tracer ends, the kernel lets all go without waking them. So this is a thread of its own. */
static void *follow(void *context) {
    struct lookout *lookout = context;
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD |
                   (lookout->name ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE : 0);
    lookout->outcome = LOOKOUT_FAILED;
    if (ptrace(PTRACE_SEIZE, lookout->first, 0L, options) < 0 || kill(lookout->first, SIGCONT) < 0) {
        lookout->error = errno;
        return NULL;
    }
    for (int status = 0;;) {
        bool told_to_end = keeper_told_to_end(lookout->signals);
        pid_t pid = told_to_end ? -1 : waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD);
        if (pid > 0 && !take_event(lookout, pid, status))
            return NULL;
        lookout->outcome = told_to_end ? LOOKOUT_STOPPED : pid < 0 ? LOOKOUT_ALL_ENDED : LOOKOUT_TIMED_OUT;
        if (pid < 0 || now_ms() >= lookout->deadline)
            return NULL;
        struct pollfd fds[] = {{lookout->signals, POLLIN, 0}, {pid ? -1 : lookout->tend(lookout->context), POLLIN, 0}};
        poll(fds, COUNT(fds), pid ? 0 : poll_timeout(lookout->deadline));
    }
}

void lookout_keep(struct lookout *lookout) {
    pthread_t tracer;
    lookout->outcome = LOOKOUT_FAILED;
    lookout->exit_code = -1;
    if ((lookout->error = pthread_create(&tracer, NULL, follow, lookout)) == 0)
        pthread_join(tracer, NULL);
}
