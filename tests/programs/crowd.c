/* Has 30 threads: two in a deadlock, one that the kernel holds, 26 at rest, and the first, which counts its turns.
 * That one prints the longest time, in microseconds, by which a turn was late since it last got SIGUSR1. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;
static volatile sig_atomic_t asked;

static inline __attribute__((always_inline)) void take_second(long which) {
    pthread_mutex_lock(&locks[!which]); /* the deadlock */
}

static void *grab(void *which) {
    pthread_mutex_lock(&locks[(long)which]);
    pthread_barrier_wait(&both_hold_one);
    take_second((long)which);
    return NULL;
}

static void *rest(void *unused) {
    for (;;)
        pause();
    return unused;
}

/* No tracer can stop a thread that waits for the child of its vfork(). */
static void *get_stuck(void *unused) {
    pthread_setname_np(pthread_self(), "stuck");
    /* NOLINTBEGIN(clang-analyzer-*) */
    if (vfork() == 0) {
        pause();
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
    return unused;
}

static void ask(int number) {
    asked = number;
}

static long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(void) {
    pthread_t thread;
    signal(SIGUSR1, ask);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&thread, NULL, grab, NULL);
    pthread_create(&thread, NULL, grab, (void *)1);
    for (int i = 0; i < 26; i++)
        pthread_create(&thread, NULL, rest, NULL);
    pthread_create(&thread, NULL, get_stuck, NULL);
    for (long longest = 0, last = now_us();; last = now_us()) {
        usleep(1000);
        long late = now_us() - last - 1000;
        longest = late > longest ? late : longest;
        if (asked && printf("late %ld\n", longest) > 0 && fflush(stdout) == 0)
            longest = asked = 0;
    }
}
