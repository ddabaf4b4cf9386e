#include "connection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"

static struct {
    pthread_mutex_t lock;
    int calls, signals;
} connection = {PTHREAD_MUTEX_INITIALIZER, -1, -1};

char *beside_driver(const char *name) {
    Dl_info self;
    dladdr(&connection, &self);
    AUTO_FREE char *path = realpath(self.dli_fname, NULL);
    return xformat("%s/%s", dirname(path), name);
}

bool connection_open(void) {
    int calls[2];
    int signals[2];
    if (connection.calls >= 0)
        return true;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, calls) < 0 || pipe2(signals, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    AUTO_FREE char *path = beside_driver("simulated-gpu");
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, calls[1], CALLS_FD);
    posix_spawn_file_actions_adddup2(&files, signals[0], SIGNALS_FD);
    pid_t pid = 0;
    int error = posix_spawn(&pid, path, &files, NULL, (char *[]){path, NULL}, environ);
    posix_spawn_file_actions_destroy(&files);
    close(calls[1]);
    close(signals[0]);
    if (error)
        return false;
    connection.calls = calls[0];
    connection.signals = signals[1];
    return true;
}

int connection_call(struct call *call, const void *data, struct buffer *answer) {
    int fd = connection.calls;
    call->thread = (uint32_t)syscall(SYS_gettid);
    pthread_mutex_lock(&connection.lock);
    bool answered = write_all(fd, call, sizeof *call) == 0 && write_all(fd, data, call->length) == 0 &&
                    read_exactly(fd, call, sizeof *call, NO_DEADLINE) == 0;
    AUTO_FREE char *more = xzalloc(answered ? call->length : 0);
    answered = answered && read_exactly(fd, more, call->length, NO_DEADLINE) == 0;
    pthread_mutex_unlock(&connection.lock);
    if (answered && answer)
        buffer_add(answer, more, call->length);
    return answered ? call->result : CUDA_ERROR_NO_DEVICE;
}

void connection_signal(struct signal *signal) {
    signal->thread = (uint32_t)syscall(SYS_gettid);
    write_all(connection.signals, signal, sizeof *signal);
}
