#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int poll_timeout(int64_t deadline) {
    int64_t left = deadline - now_ms();
    return left > INT_MAX ? -1 : left < 0 ? 0 : (int)left;
}

int wait_for(int fd, short events, int64_t deadline) {
    struct pollfd watched = {.fd = fd, .events = events};
    int ready = (int)TEMP_FAILURE_RETRY(poll(&watched, 1, poll_timeout(deadline)));
    return ready < 0 ? -errno : ready ? 0 : -ETIMEDOUT;
}

int write_all(int fd, const void *data, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)data + done, length - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            wait_for(fd, POLLOUT, NO_DEADLINE);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int read_exactly(int fd, void *data, size_t length, int64_t deadline) {
    for (size_t done = 0; done < length;) {
        int r = wait_for(fd, POLLIN, deadline);
        if (r < 0)
            return r;
        ssize_t count = read(fd, (char *)data + done, length - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return -EPIPE;
        else if (errno != EINTR && errno != EAGAIN)
            return -errno;
    }
    return 0;
}

int set_nonblocking(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ? -errno : 0;
}

/* A terminal or pipe is opened anew, because O_NONBLOCK on the old description would be gdb's and the shell's too. */
int open_outlet(int fd) {
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
    struct stat status;
    bool can_stall = isatty(fd) || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode));
    int own = can_stall ? open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

static int open_unix(const char *path, int type, bool listens) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if ((size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    socklen_t size = *path == '@' ? (socklen_t)(sizeof address.sun_family + strlen(path)) : sizeof address;
    if (*path == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    bool done = fd >= 0 && (listens ? bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 4) == 0
                                    : connect(fd, (struct sockaddr *)&address, size) == 0);
    return done ? take_fd(&fd) : -errno;
}

int listen_at(const char *path, int type) {
    return open_unix(path, type, true);
}

int connect_to(const char *path, int type) {
    return open_unix(path, type, false);
}

static void set_option(int fd, int level, int name, unsigned value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

void tune_tcp(int fd, unsigned silent_seconds) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, (silent_seconds + 2) / 3);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, (silent_seconds + 5) / 6);
    /* Keep-alive covers an idle link only; this covers one with data in flight too. */
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, silent_seconds * 1000);
}
