#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"
#include "worker/attach/rights.h"

int terminal_open(struct terminal *terminal, bool whole) {
    struct termios modes;
    terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    /* While it is locked nobody can open it, and afterwards the account of a target must not. */
    RAISED raised = rights_raise();
    if (terminal->master < 0 || ptsname_r(terminal->master, terminal->path, sizeof terminal->path) != 0 ||
        (raised && chown(terminal->path, 0, 0) < 0) || unlockpt(terminal->master) < 0)
        return -errno;
    terminal->slave = open(terminal->path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal->slave < 0 || tcgetattr(terminal->slave, &modes) < 0)
        return -errno;
    modes.c_iflag |= IUTF8;
    if (!whole) {
        modes.c_oflag &= ~(tcflag_t)OPOST;
        modes.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
        modes.c_iflag &= ~(tcflag_t)IXON;
    }
    return tcsetattr(terminal->slave, TCSANOW, &modes) < 0 ? -errno : 0;
}

void terminal_type(const struct terminal *terminal, const struct buffer *line) {
    AUTO_BUFFER struct buffer keys = {0};
    buffer_add(&keys, line->data, line->length);
    /* Ctrl-D hands over an unfinished line; on an empty one it is the end of input. */
    if (!keys.length || keys.data[keys.length - 1] != '\n')
        buffer_add_char(&keys, '\004');
    while (write(terminal->master, keys.data, keys.length) < 0 && errno == EINTR)
        continue;
}

static bool reads_input(pid_t pid) {
    AUTO_FREE char *tasks = xformat("/proc/%d/task", pid);
    AUTO_FREE char *reading = xformat("%d 0x0 ", SYS_read);
    FOREACH_IN(thread, rootfs_names(NULL, tasks)) {
        AUTO_FREE char *call = rootfs_value(NULL, PATH("%s/%s/syscall", tasks, thread));
        if (after_prefix(call, reading))
            return true;
    }
    return false;
}

bool terminal_has_reader(pid_t parent) {
    AUTO_FREE char *listed = rootfs_value(NULL, PATH("/proc/%d/task/%d/children", parent, parent));
    pid_list pids = {0};
    for (char *at = listed; at && *at >= ' ';)
        *VEC_ADD(pids) = (pid_t)strtol(at, &at, 10);
    /* Not every kernel is built with that list. */
    if (!listed)
        pids = process_list(NULL);
    bool found = false;
    VEC_FOREACH(pid, pids) {
        AUTO_PROCESS struct process process = {0};
        found = found || (process_read(*pid, &process) && process.parent == parent && reads_input(*pid));
    }
    free(pids.items);
    return found;
}
