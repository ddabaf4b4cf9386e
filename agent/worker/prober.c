#include "prober.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/io.h"
#include "worker.h"

/* After this it leaves, and systemd starts it again when it is needed. */
enum { IDLE_MS = 5 * 60 * 1000 };

void prober_serve(void) {
    /* A server shares our account, and must not be able to trace us and so change other reports. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGCHLD, SIG_IGN);
    while (wait_for(AGENT_FD, POLLIN, now_ms() + IDLE_MS) == 0) {
        AUTO_CLOSE int connection = accept4(AGENT_FD, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0 && fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            dup2(connection, AGENT_FD);
            return;
        }
    }
    _exit(0);
}
