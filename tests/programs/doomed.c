/* Dies in the way that its argument names. Built with -DLIBRARY, it is the library in which it faults. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void store(int *place, int depth);

#ifdef LIBRARY
void store(int *place, int depth) {
    volatile int doubled = 2 * depth;
    *place = doubled; /* the fault */
}
#else
static void spin(int number) {
    signal(number, SIG_DFL);
    for (puts("Spinning");;)
        sleep(1);
}

static void leave(int number) {
    exit(number);
}

static void raise_again(int number) {
    signal(number, SIG_DFL);
    sigset_t none = {0};
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(number);
}

static jmp_buf safety;

static void jump(int number) {
    longjmp(safety, number);
}

static void *work(void *unused) {
    store(unused, 21); /* the call */
    return NULL;
}

static void *rest(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    pthread_t threads[4];
    /* As on a Jetson, a core has no build ids. */
    FILE *filter = fopen("/proc/self/coredump_filter", "w");
    if (!filter || fputs("0x23", filter) < 0 || fclose(filter) != 0)
        return 1;
    setlinebuf(stdout);
    printf("about to %s\n", way);
    if (!strcmp(way, "spin") || !strcmp(way, "leave") || !strcmp(way, "raise"))
        signal(SIGSEGV, *way == 's' ? spin : *way == 'l' ? leave : raise_again);
    if (!strcmp(way, "jump"))
        signal(SIGSEGV, jump);
    if (setjmp(safety))
        return sleep(8) || puts("recovered") < 0;
    while (!strcmp(way, "hog"))
        memset(malloc(1 << 20), 1, 1 << 20);
    /* Memory that does not shrink. */
    if (!strcmp(way, "bloat") && !fread(malloc(4 << 20), 4 << 20, 1, fopen("/dev/urandom", "r")))
        return 1;
    for (int i = 0; i < 4 && (!strcmp(way, "threads") || !strcmp(way, "rest")); i++)
        pthread_create(&threads[i], NULL, *way == 't' ? work : rest, NULL);
    return (!strcmp(way, "threads") || !strcmp(way, "rest") ? rest : work)(NULL) != NULL;
}
#endif
