/* A service that aborts if a debugger leaves its registers wrong. It feeds systemd's watchdog if it has one. SIGUSR2
 * makes it load CUDA. The argument adds "threads", a "helper" process, or a process with "shared" memory. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static volatile sig_atomic_t wants_cuda;
volatile long laps;

static void on_signal(int number) {
    wants_cuda |= number == SIGUSR2;
}

int speed(int gear) {
    return gear * 10;
}

int deref(const int *pointer) {
    return *pointer;
}

int slow(void) {
    for (;;)
        usleep(1000);
}

void rarely(void) {
    laps++;
}

static void feed_watchdog(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path)
        return;
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    sendto(fd, "WATCHDOG=1", strlen("WATCHDOG=1"), 0, (struct sockaddr *)&address, sizeof address);
    close(fd);
}

static void *idle(void *unused) {
    for (;;)
        usleep(1000);
    return unused;
}

static int share(void *unused) {
    for (;;) {
        speed(1);
        usleep(2000);
    }
    return unused != NULL;
}

int main(int argc, char **argv) {
    static char stack[1 << 16];
    const char *mode = argc > 1 ? argv[1] : "";
    pthread_t thread;
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    for (int i = 0; i < 4 && strcmp(mode, "threads") == 0; i++)
        pthread_create(&thread, NULL, idle, NULL);
    if (strcmp(mode, "helper") == 0 && fork() == 0)
        idle(NULL);
    if (strcmp(mode, "shared") == 0)
        clone(share, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    for (int gear = 0;; gear = (gear + 1) % 4) {
        if (speed(gear) != gear * 10)
            abort();
        if (wants_cuda && ((int (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"))(0) != 0)
            abort();
        if (wants_cuda)
            rarely();
        wants_cuda = 0;
        laps++;
        feed_watchdog();
        usleep(2000);
    }
}
