/* Preloaded into the server and into the board's gdb. Each starts a thread that listens to the driver, and that thread
 * blocks SIGCHLD only once it runs. If the target stops before then, the new thread may take the signal, and the main
 * one waits for it for ever. So every thread is born with it blocked. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    int error = real(thread, attributes, start, argument);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}
