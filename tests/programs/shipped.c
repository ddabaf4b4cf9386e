/* A service and its library. Built with -DLIBRARY, it is the library. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct reading {
    int distance, angle;
};

int measure(struct reading *reading);

#ifdef LIBRARY
int measure(struct reading *reading) {
    reading->distance = 42;
    return usleep(20000); /* in the library */
}
#else
int main(int argc, char **argv) {
    struct reading reading = {0};
    do
        measure(&reading); /* in the program */
    while (argc > 1 && argv[1]);
    return 0;
}
#endif
