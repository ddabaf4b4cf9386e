/* Preloaded into a debugger, this holds back the thread that makes the FIFO for wake-ups, as a busy machine can. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int mkfifo(const char *path, mode_t mode) {
    if (strstr(path, "pipe.1001.1002") && gettid() != getpid() && write(STDERR_FILENO, "held back\n", 10) > 0)
        sleep(1);
    return mkfifoat(AT_FDCWD, path, mode);
}
