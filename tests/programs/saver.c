/* Takes a moment to save its work when it is asked to end, and says which signals it got meanwhile. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t terminations, hang_ups;

static void count(int number) {
    terminations += number == SIGTERM;
    hang_ups += number == SIGHUP;
}

int main(void) {
    signal(SIGTERM, count);
    signal(SIGHUP, count);
    puts("up");
    fflush(stdout);
    while (!terminations && !hang_ups)
        usleep(10000);
    for (int i = 0; i < 30; i++)
        usleep(10000);
    printf("saved after %d SIGTERM and %d SIGHUP\n", terminations, hang_ups);
    return 3;
}
