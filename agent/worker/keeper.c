#include "keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "worker.h"
#include "worker/service/takeover.h"

/* For a job with nothing to end but itself. */
enum { PATIENCE_MS = 2500 };

int keeper_signals(void) {
    static const int numbers[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool keeper_told_to_end(int signals) {
    struct signalfd_siginfo info;
    bool told = false;
    while (read(signals, &info, sizeof info) == sizeof info)
        told |= info.ssi_signo != SIGCHLD;
    return told;
}

static void watch(pid_t job, int signals, const struct cleanup *cleanup) {
    int64_t deadline = NO_DEADLINE;
    while (waitpid(job, NULL, WNOHANG) == 0) {
        struct pollfd fds[] = {{signals, POLLIN, 0}, {deadline == NO_DEADLINE ? AGENT_FD : -1, POLLRDHUP, 0}};
        if (poll(fds, COUNT(fds), poll_timeout(deadline)) == 0) {
            kill(job, SIGKILL);
            spawn_wait(job);
            return;
        }
        if ((keeper_told_to_end(signals) || fds[1].revents) && deadline == NO_DEADLINE) {
            kill(job, SIGTERM);
            deadline = now_ms() + (cleanup->server || cleanup->child ? ENDING_MS : PATIENCE_MS);
        }
    }
}

struct cleanup *keeper_start(void) {
    struct cleanup *cleanup = cleanup_new();
    pid_t keeper = getpid();
    AUTO_CLOSE int signals = keeper_signals();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t job = cleanup && signals >= 0 ? fork() : -1;
    if (job < 0)
        _exit(worker_refuse("worker-failed", NULL, "Cannot start the job: %s", strerror(errno)));
    if (job == 0) {
        reset_signals();
        signal(SIGPIPE, SIG_IGN);
        if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != keeper)
            _exit(1);
        return cleanup;
    }
    close(cleanup->server_end);
    watch(job, signals, cleanup);
    cleanup_run(cleanup, &(struct backend_fifos)NO_FIFOS, NULL);
    if (cleanup->has_service)
        takeovers_undo();
    scratch_sweep();
    /* systemd holds the connection too. The agent takes its end to mean that nothing is left. */
    shutdown(AGENT_FD, SHUT_RDWR);
    _exit(0);
}
