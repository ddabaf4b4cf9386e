/* Takes SIGINT as a ROS node does: it blocks the signal, and a thread waits for it. Then it says so, and leaves. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *await_signal(void *signals) {
    int number = 0;
    sigwait(signals, &number);
    puts("asked to leave");
    exit(3);
}

int main(void) {
    static sigset_t signals;
    pthread_t thread;
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_create(&thread, NULL, await_signal, &signals);
    for (int lap = 0;; lap++) {
        printf("lap %d\n", lap);
        fflush(stdout);
        usleep(200000);
    }
}
