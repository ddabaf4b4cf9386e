#include "leader.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/spawn.h"

static bool leads(void) {
    return tcgetsid(STDIN_FILENO) == getpid();
}

void leader_step_down(void) {
    pid_t stand_in = leads() ? fork() : -1;
    if (stand_in == 0) {
        reset_signals();
        pause();
        _exit(0);
    }
    if (stand_in > 0 && (setpgid(stand_in, stand_in) < 0 || tcsetpgrp(STDIN_FILENO, stand_in) < 0))
        kill(stand_in, SIGKILL);
}

void leader_fork(void) {
    sigset_t all;
    int status = 0;
    if (!leads())
        return;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pid_t program = fork();
    if (program <= 0)
        return;
    while (waitpid(program, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&all, NULL);
        /* Signals come to our process group, which a shell leaves. */
        if (number > 0 && number != SIGCHLD && getpgid(program) != getpgrp())
            kill(program, number);
    }
    leader_step_down();
    if (WIFSIGNALED(status)) {
        /* The same death, so that it is not taken for an exit code, but with no core of ours. */
        prctl(PR_SET_DUMPABLE, 0);
        sigdelset(&all, WTERMSIG(status));
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_SETMASK, &all, NULL);
        raise(WTERMSIG(status));
    }
    _exit(spawn_exit_code(status));
}
