#include "grant.h"

#include <unistd.h>

#include "rules/access.h"

/* A chroot shares our mounts, and a service with a sandbox our root. */
static bool is_in_container(pid_t pid) {
    AUTO_FREE char *mounts = xformat("/proc/%d/ns/mnt", pid);
    pid_t self = getpid();
    return access(mounts, F_OK) == 0 && !process_shares(pid, self, "ns/mnt") &&
           (!process_shares(pid, self, "root") || !process_shares(pid, self, "ns/pid"));
}

static char *why_ptrace_takes_root(int yama, pid_t pid, const struct identity *who) {
    struct process target = {0};
    if (who->uid != 0 && yama == 2)
        return xstrdup("Yama lets only root debug");
    if (!pid || !process_read(pid, &target))
        return NULL;
    const char *obstacle = attach_obstacle(&target, who, yama);
    identity_free(&target.identity);
    return xstrdup(obstacle);
}

static void raise_to_root(struct grant *grant) {
    identity_free(&grant->identity);
    grant->identity = identity_with(&(struct identity){0}, &(gid_list){&(gid_t){0}, 1});
    grant->privilege = PRIVILEGE_ROOT;
}

struct grant grant_decide(const char *rootfs, const struct job_request *request, const struct token *token,
                          const struct account *account) {
    bool privileged = geteuid() == 0;
    struct grant grant = {.identity = privileged ? identity_with(&account->identity, NULL) : identity_of_self()};
    if (privileged && request->wanted != WANTS_USER)
        grant.ceiling = token->allow_root ? PRIVILEGE_ROOT : PRIVILEGE_GROUPS;
    if (grant.identity.uid == 0)
        grant.privilege = PRIVILEGE_ROOT;
    grant.enters = grant.ceiling == PRIVILEGE_ROOT &&
                   (request->wanted == WANTS_CONTAINER ||
                    (request->wanted == WANTS_AUTO && request->pid && is_in_container((pid_t)request->pid)));
    if (grant.enters) {
        raise_to_root(&grant);
        return grant;
    }
    /* To see the files that a process sees takes the right to trace it, Yama aside. */
    if ((request->kind == JOB_LIBRARIES || request->kind == JOB_DOWNLOAD) && grant.ceiling == PRIVILEGE_ROOT &&
        (grant.why_root = why_ptrace_takes_root(0, (pid_t)request->pid, &grant.identity)))
        raise_to_root(&grant);
    /* And so it does to see which processes use CUDA. What a root run wrote outside its tree stays root's. */
    if ((request->kind == JOB_PROCESSES || (request->kind == JOB_DOWNLOAD && request->wanted == WANTS_ROOT)) &&
        grant.ceiling == PRIVILEGE_ROOT)
        raise_to_root(&grant);
    if (request->kind != JOB_DEBUG && request->kind != JOB_PROVE && request->kind != JOB_RUN)
        return grant;

    struct board_facts board = board_probe(rootfs);
    struct gpu_facts gpu = gpu_probe(rootfs, &board);
    AUTO_NEED struct need need = need_for_gpu(&gpu, request->kind == JOB_RUN ? NODES_CUDA : NODES_ALL, &grant.identity);
    if (request->wanted == WANTS_ROOT)
        grant.why_root = xstrdup("root was asked for");
    /* In an attach, it is the process that opens the nodes. */
    else if (need.level == NEED_ROOT && !request->pid)
        grant.why_root = xformat("only root can open %s", need.reason->file.path);
    else if (request->kind != JOB_RUN)
        grant.why_root = why_ptrace_takes_root(yama_scope(rootfs), (pid_t)request->pid, &grant.identity);
    if (!grant.why_root && grant.ceiling == PRIVILEGE_ROOT && request->pid && process_watched((pid_t)request->pid))
        grant.why_root = xstrdup("only root can have the service's watchdog wait");

    if (grant.why_root && grant.ceiling == PRIVILEGE_ROOT) {
        raise_to_root(&grant);
    } else if (need.level == NEED_GROUPS && grant.ceiling >= PRIVILEGE_GROUPS) {
        /* By number: in a container the nodes' groups may have no name. */
        VEC_FOREACH(gid, need.groups)
            gids_add(&grant.identity.groups, *gid);
        grant.privilege = PRIVILEGE_GROUPS;
    }
    gpu_free(&gpu);
    board_free(&board);
    return grant;
}

bool grant_assume(const struct grant *grant) {
    return geteuid() != 0 || identity_assume(&grant->identity);
}
