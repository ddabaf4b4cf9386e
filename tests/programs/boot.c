/* A service that dies at its start when its unit sets MODE=fragile and takes /home away. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef BUILD
#define BUILD 1
#endif

static int configure(int *setting) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
    return *setting; /* the fault */
}

int main(int argc, char **argv) {
    int build = BUILD;
    const char *mode = getenv("MODE");
    int fragile = mode && strcmp(mode, "fragile") == 0 && access("/home/nvidia", F_OK) != 0;
    printf("build %d as %s of %d with", build, argv[0], getuid());
    for (int i = 1; i < argc; i++)
        printf(" <%s>", argv[i]);
    printf(", watchdog %s\n", getenv("WATCHDOG_USEC") ? getenv("WATCHDOG_USEC") : "none");
    fflush(stdout);
    configure(fragile ? NULL : &build);
    return pause();
}
