/* Says which library and plugin it got. It also takes "exit CODE" and "crash". */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../core/core.h"

int main(int argc, char **argv) {
    void *plugin = dlopen("$ORIGIN/../plugins/liblidar.so", RTLD_NOW);
    int (*range)(void) = plugin ? (int (*)(void))dlsym(plugin, "range") : NULL;
    printf("robot 1, core %d, range %d\n", core_edition(), range ? range() : -1);
    fflush(stdout);
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        core_store(NULL, 21);
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
