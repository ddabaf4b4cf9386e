#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"

enum { CAPTURE_LIMIT = 256 * 1024 };

void reset_signals(void) {
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void block_signal(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

void close_from(int first) {
    FOREACH_IN(number, folder_names("/proc/self/fd"))
        if (strtol(number, NULL, 10) >= first)
            close((int)strtol(number, NULL, 10));
}

static int place_descriptors(const int wanted[4]) {
    int copies[4];
    for (int i = 0; i < 4; i++) {
        int fd = wanted[i] >= 0 ? wanted[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
        copies[i] = fcntl(fd, F_DUPFD_CLOEXEC, 4);
    }
    /* Ours are close-on-exec from creation, but inherited ones and a library's need not be. */
    FOREACH_IN(name, folder_names("/proc/self/fd"))
        fcntl((int)strtol(name, NULL, 10), F_SETFD, FD_CLOEXEC);
    for (int i = 0; i < (wanted[3] >= 0 ? 4 : 3); i++)
        if (dup2(copies[i], i) < 0)
            return -1;
    return 0;
}

static void become(const struct spawn *how, pid_t parent) {
    reset_signals();
    if (how->steadfast) {
        block_signal(SIGTERM);
        block_signal(SIGPIPE);
    }
    if (how->own_session)
        setsid();
    if (how->on_our_death && (prctl(PR_SET_PDEATHSIG, how->on_our_death) < 0 || getppid() != parent))
        return;
    if (place_descriptors(how->fds) == 0 && (!how->cwd || chdir(how->cwd) == 0) &&
        (!how->prepare || how->prepare(how->context)))
        execve(how->argv[0], how->argv, how->env ? how->env : environ);
}

pid_t spawn(const struct spawn *how) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int result = ends[0];
    pid_t parent = getpid();
    pid_t pid = fork();
    int error = errno;
    if (pid == 0) {
        int report = fcntl(ends[1], F_DUPFD_CLOEXEC, 4);
        become(how, parent);
        error = errno;
        write_all(report, &error, sizeof error);
        _exit(127);
    }
    close(ends[1]);
    if (pid < 0)
        return -error;
    if (read_exactly(result, &error, sizeof error, NO_DEADLINE) < 0)
        return pid;
    spawn_wait(pid);
    return error > 0 ? -error : -ECHILD;
}

int spawn_connected(struct spawn how, int count, pid_t *pid) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    while (count--)
        how.fds[count] = theirs;
    how.own_session = true;
    return (*pid = spawn(&how)) < 0 ? *pid : take_fd(&ours);
}

int spawn_exit_code(int status) {
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

const char *crash_signal_name(int number) {
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS"};
    return (size_t)number < COUNT(names) ? names[number] : NULL;
}

int spawn_wait(pid_t pid) {
    int status = 0;
    int r = (int)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return r < 0 ? -errno : spawn_exit_code(status);
}

bool spawn_has_exited(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == pid;
}

int spawn_capture(struct spawn how, const char *input, int timeout_ms, struct buffer *output) {
    pid_t pid = 0;
    how.fds[3] = -1;
    how.on_our_death = SIGKILL;
    AUTO_CLOSE int ours = spawn_connected(how, 3, &pid);
    if (ours < 0)
        return ours;
    send(ours, input, input ? strlen(input) : 0, MSG_NOSIGNAL);
    shutdown(ours, SHUT_WR);

    /* Output can end before the program does, and a grandchild can keep it open after. */
    int64_t deadline = now_ms() + timeout_ms;
    bool exited = false;
    while (!exited && now_ms() < deadline && output->length < CAPTURE_LIMIT) {
        if (ours < 0)
            usleep(200);
        if (ours < 0 || wait_for(ours, POLLIN, now_ms() + 20) < 0)
            exited = spawn_has_exited(pid);
        else if (buffer_read(output, ours) <= 0)
            closep(&ours);
    }
    if (ours >= 0 && wait_for(ours, POLLIN, 0) == 0)
        buffer_read(output, ours);
    kill(-pid, SIGKILL);
    int code = spawn_wait(pid);
    return exited ? code : output->length < CAPTURE_LIMIT ? -ETIMEDOUT : -EMSGSIZE;
}

char *spawn_failure(int result, const struct buffer *output) {
    if (result == -ETIMEDOUT)
        return xstrdup("it did not answer in time");
    if (result == -EMSGSIZE)
        return xstrdup("it printed without end");
    if (result < 0)
        return xstrdup(strerror(-result));
    AUTO_STRV struct strv lines = strv_of(buffer_text(output), "\r\n");
    if (lines.count)
        return xformat("%.300s", lines.items[lines.count - 1]);
    return result > 128 ? xformat("it died of signal %d (%s)", result - 128, strsignal(result - 128))
                        : xformat("it printed nothing and exited with code %d", result);
}

static char *helper_folder;

void helpers_are_in(const char *folder) {
    replace(&helper_folder, xstrdup(folder));
}

char *helper_path(const char *name) {
    if (helper_folder)
        return path_under(helper_folder, name);
    AUTO_FREE char *self = path_of_symlink("/proc/self/exe");
    AUTO_FREE char *beside = path_under(FOLDER_OF(self ? self : HELPER_DIR "/"), name);
    return access(beside, F_OK) == 0 ? TAKE(beside) : path_under(HELPER_DIR, name);
}
