#include "watchdog.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/unit.h"

#define SYSTEM_SOCKET "/run/systemd/notify"
enum { LONGEST_INTERVAL_MS = 200 };

struct watchdog watchdog_find(pid_t pid) {
    struct watchdog watchdog = {process_watched(pid), SYSTEM_SOCKET, LONGEST_INTERVAL_MS};
    struct unit_state unit = watchdog.watched ? (struct unit_state){0} : unit_ask(pid);
    AUTO_STRV struct strv environment = {0};
    AUTO_PROCESS struct process process = {0};
    uint64_t period = 0;
    process_environment(pid, &environment);
    process_read(pid, &process);
    /* The variable is the process's own word, and must not send us to any other socket. */
    AUTO_FREE char *of_user = xformat("/run/user/%u/systemd/notify", process.identity.uid);
    if (unit.has_watchdog)
        watchdog.watched = unit.main;
    else if (streq(environment_get(&environment, "NOTIFY_SOCKET"), of_user))
        snprintf(watchdog.socket, sizeof watchdog.socket, "%s", of_user);
    if (parse_number(environment_get(&environment, "WATCHDOG_USEC"), (uint64_t)4000 * LONGEST_INTERVAL_MS, &period))
        watchdog.interval_ms = (int64_t)period / 4000 + 1;
    return watchdog;
}

bool watchdog_is_hardware(pid_t pid) {
    AUTO_FREE char *folder = xformat("/proc/%d/fd", pid);
    bool found = false;
    FOREACH_IN(link, folder_paths(folder)) {
        AUTO_FREE char *target = path_of_symlink(link);
        found |= after_prefix(target, "/dev/watchdog") != NULL;
    }
    return found;
}

/* systemd goes by the sender's pid, which CAP_SYS_ADMIN lets us name. A manager that was started anew has a new socket.
 */
static bool give_sign(const struct watchdog *watchdog) {
    char text[] = "WATCHDOG=1";
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct ucred))];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(struct ucred)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_CREDENTIALS}};
    AUTO_CLOSE int fd = connect_to(watchdog->socket, SOCK_DGRAM);
    memcpy(CMSG_DATA(&control.header), &(struct ucred){watchdog->watched, geteuid(), getegid()}, sizeof(struct ucred));
    return sendmsg(fd,
                   &(struct msghdr){.msg_iov = &(struct iovec){text, strlen(text)},
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = sizeof control},
                   MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/* It is a process of its own, since it must go on while the worker detaches, and while either half takes over. */
pid_t watchdog_hold(const struct watchdog *watchdog, pid_t pid) {
    if (!watchdog->watched)
        return 0;
    pid_t child = give_sign(watchdog) ? fork() : -1;
    if (child != 0)
        return child > 0 && setpgid(child, child) == 0 ? child : -1;
    close_from(0);
    pid_t worker = getppid();
    for (bool held = true; held || getppid() == worker; usleep((useconds_t)watchdog->interval_ms * 1000)) {
        AUTO_PROCESS struct process process = {0};
        if ((held = process_read(pid, &process) && (process.tracer || process.state == 'T')))
            give_sign(watchdog);
    }
    _exit(0);
}
