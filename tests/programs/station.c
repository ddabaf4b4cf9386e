/* A service whose loop is in a library, which this is too with -DLIBRARY. It counts its turns in /tmp/turns. With an
 * argument it makes itself undumpable, so that its own user may not trace it. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

void motor_run(void (*each)(long turn));

#ifdef LIBRARY
void motor_run(void (*each)(long turn)) {
    for (long turn = 0;; turn++) {
        each(turn);
        usleep(2000);
    }
}
#else
static void count(long turn) {
    FILE *file = fopen("/tmp/turns.new", "w");
    if (file && fprintf(file, "%ld\n", turn) > 0 && fclose(file) == 0)
        rename("/tmp/turns.new", "/tmp/turns");
}

int main(int argc, char **argv) {
    (void)argv;
    prctl(PR_SET_DUMPABLE, argc < 2);
    motor_run(count);
}
#endif
