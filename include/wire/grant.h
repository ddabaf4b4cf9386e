/* What one of our programs hands to the next on the way from the broker to a job. All are of one package, so it goes as
 * it lies in memory. */
#pragma once

#include <limits.h>

#include "probe/account.h"
#include "wire/job.h"

#define WORKER_NAME "jetson-debug-worker"
#define ENTER_NAME "jetson-debug-enter"
enum { AGENT_FD = 0, GRANT_FD = 3, MAX_GROUPS = 4096, NOBODY = 65534 };

struct rights {
    uid_t uid;
    gid_t gid;
    uint64_t capabilities; /* with any, a uid of 0 brings no others */
    int group_count;
    gid_t groups[MAX_GROUPS];
};

/* The least that works for a job. The worker works it out, and the broker holds it against the token. */
struct advice {
    struct rights rights;
    enum privilege privilege;
    bool in_container;  /* the request's process seems to be in one */
    char why_root[512]; /* is set when root is needed, whether or not the token allows it */
};

struct grant {
    struct job_request request; /* without the token */
    char user[64];
    uid_t uid;
    enum privilege ceiling; /* the most that this request could have had */
    struct advice advice;
    char rootfs[PATH_MAX]; /* the simulated board, or empty */

    /* For a job that names a container. */
    char lend[PATH_MAX]; /* a folder of the board for it to see, or empty */
    char container_id[65], not_running[512];
    pid_t init, target; /* the first by the board's number, and the second by the container's */
};

void rights_set(struct rights *rights, const struct identity *identity);
/* Root takes them on for good, and others keep what they have. After a failure the caller must exit. */
bool rights_assume(const struct rights *rights);

/* Puts a copy where the next program finds it, and gets it from there. */
bool grant_offer(const struct grant *grant);
bool grant_receive(struct grant *grant);
/* Becomes another of our programs, which is told the job's name; or `task`, if that is not null. */
__attribute__((noreturn)) void grant_exec(const struct grant *grant, const char *program, const char *task);
/* Starts a program on that task as nobody, with these capabilities, and with a socket as descriptor `fd`. A process
 * with a capability cannot be traced by one without. Returns the socket's other end. */
int grant_delegate(const struct grant *grant, const char *program, const char *task, uint64_t capabilities, int fd,
                   pid_t *pid);
/* False unless all of it comes in time. */
bool receive_exactly(int fd, void *data, size_t length, int seconds);
/* Tells the agent why there will be no job, and exits. */
__attribute__((noreturn)) void deny(const char *code, const char *format, ...) PRINTF(2);
