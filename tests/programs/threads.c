/* Opens a library after main, as programs open libcuda, and stops in it with three more threads at rest. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static _Thread_local int own = 5;

static void *rest(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, rest, NULL);
    usleep(100000);
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return puts(dlerror());
    return ((int (*)(int))dlsym(library, "plugin_work"))(own);
}
