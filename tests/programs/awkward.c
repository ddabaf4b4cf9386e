/* Does what its first argument says: the things that a debugger's helpers get wrong. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) static int shared_work(int value) {
    return value + 1;
}

static void use_plugin(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        _exit(9);
    printf("plugin gave %d\n", ((int (*)(int))dlsym(library, "plugin_work"))(1));
    dlclose(library);
}

/* The child meets the user's breakpoint, and the debugger's own in the loader. */
static void *have_children(void *unused) {
    for (int i = 0; i < 6; i++) {
        int status = 0;
        pid_t child = i % 2 ? vfork() : fork(); // NOLINT
        if (child == 0)
            _exit(shared_work(i % 2 || dlopen("libm.so.6", RTLD_NOW) ? 2 : 0)); // NOLINT
        waitpid(child, &status, 0);
        printf("child status %x\n", status);
    }
    return unused;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[1], "fork") == 0) {
        pthread_t thread;
        while (argc > 2 && access(argv[2], F_OK) < 0)
            usleep(1000);
        have_children(NULL);
        pthread_create(&thread, NULL, have_children, NULL);
        pthread_join(thread, NULL);
        shared_work(40);
    } else if (strcmp(argv[1], "replace") == 0) {
        use_plugin(argv[2]);
        rename(argv[3], argv[2]);
        use_plugin(argv[2]);
    } else if (chdir(argv[2]) == 0) {
        use_plugin(argv[3]);
    }
    return 0;
}
