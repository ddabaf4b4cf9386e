/* Runs until killed. With an argument it is hard to get at: it has a thread, leaves a child behind in a session of its
 * own, and blocks SIGINT. tick() runs all the time, so a breakpoint left in it kills at once; rarely() runs on SIGUSR1.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile long ticks;

static void tick(void) {
    ticks++;
}

static void rarely(int number) {
    ticks += number;
}

static void *loop(void *unused) {
    for (;;) {
        tick();
        usleep(2000);
    }
    return unused;
}

int main(int argc, char **argv) {
    signal(SIGUSR1, rarely);
    if (argc > 1) {
        sigset_t blocked;
        pthread_t thread;
        sigemptyset(&blocked);
        sigaddset(&blocked, SIGINT);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        if (argv[1][0] == 'f' && fork() == 0 && setsid() > 0)
            pause();
        pthread_create(&thread, NULL, loop, NULL);
    }
    puts("spinning");
    loop(NULL);
}
