#include "wire/grant.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/securebits.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/spawn.h"
#include "wire/frame.h"

void rights_set(struct rights *rights, const struct identity *identity) {
    *rights = (struct rights){identity->uid, identity->gid};
    VEC_FOREACH(gid, identity->groups)
        if (rights->group_count < MAX_GROUPS)
            rights->groups[rights->group_count++] = *gid;
}

bool rights_assume(const struct rights *rights) {
    struct identity identity = {rights->uid, rights->gid, {(gid_t *)rights->groups, (size_t)rights->group_count}};
    /* An agent that itself runs in a container has only some. */
    uint64_t kept = rights->capabilities & capabilities_permitted();
    if (geteuid() != 0 || !rights->capabilities)
        return geteuid() != 0 || identity_assume(&identity);
    /* The second bit makes access() count the capabilities, as open() does. */
    return prctl(PR_SET_KEEPCAPS, 1) == 0 && identity_assume(&identity) &&
           capabilities_set(kept | CAP(SETPCAP), CAP(SETPCAP), 0) &&
           prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NO_SETUID_FIXUP) == 0 && capabilities_set(kept, kept, kept);
}

bool grant_offer(const struct grant *grant) {
    int fd = memfd_create("grant", 0);
    return write(fd, grant, sizeof *grant) == sizeof *grant &&
           (fd == GRANT_FD || (dup2(fd, GRANT_FD) >= 0 && close(fd) == 0));
}

bool grant_receive(struct grant *grant) {
    return pread(GRANT_FD, grant, sizeof *grant, 0) == sizeof *grant && strcmp(grant->request.magic, JOB_MAGIC) == 0;
}

void grant_exec(const struct grant *grant, const char *program, const char *task) {
    static const char *const jobs[] = JOB_NAMES;
    char *path = helper_path(program);
    reset_signals();
    if (grant_offer(grant))
        execl(path, path, task ? task : jobs[grant->request.kind], NULL);
    deny("worker-failed", "Cannot run %s for %s: %s", path, grant->user, strerror(errno));
}

int grant_delegate(const struct grant *grant, const char *program, const char *task, uint64_t capabilities, int fd,
                   pid_t *pid) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (*pid = fork()) < 0)
        deny("worker-failed", "Cannot start the job: %s", strerror(errno));
    if (*pid == 0 && dup2(ends[1], fd) >= 0 && rights_assume(&(struct rights){NOBODY, NOBODY, capabilities}))
        grant_exec(grant, program, task);
    if (*pid == 0)
        _exit(1);
    close(ends[1]);
    return ends[0];
}

bool receive_exactly(int fd, void *data, size_t length, int seconds) {
    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){seconds}, sizeof(struct timeval)) == 0 &&
           recv(fd, data, length, MSG_WAITALL) == (ssize_t)length &&
           setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(struct timeval)) == 0;
}

void deny(const char *code, const char *format, ...) {
    char *message = xformat("%s %s", code, FORMATTED(format));
    uint32_t size = htonl((uint32_t)strlen(message));
    struct iovec frame[] = {{&(char){FRAME_DENIED}, 1}, {&size, sizeof size}, {message, strlen(message)}};
    if (writev(AGENT_FD, frame, COUNT(frame)) > 0)
        shutdown(AGENT_FD, SHUT_RDWR);
    _exit(1);
}
