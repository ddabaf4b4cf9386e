/* Works out for the broker the least rights with which a job works. It runs as nobody, and may read but not write. */
#include "base/capabilities.h"
#include "base/io.h"
#include "base/path.h"
#include "probe/unit.h"
#include "rules/access.h"
#include "worker.h"
#include "worker/attach/rights.h"

#define TO_LOOK (CAP(SYS_PTRACE) | CAP(DAC_READ_SEARCH))

/* A chroot shares our mounts, and a service with a sandbox our root. */
static bool is_in_container(pid_t pid) {
    pid_t self = getpid();
    return access(PATH("/proc/%d/ns/mnt", pid), F_OK) == 0 && !process_shares(pid, self, "ns/mnt") &&
           (!process_shares(pid, self, "root") || !process_shares(pid, self, "ns/pid"));
}

/* To see the files that a process sees takes the right to trace it, Yama aside. `target` is null for a launch. */
static const char *why_root(const struct grant *grant, const struct identity *who, const struct process *target,
                            const char *rootfs) {
    bool debugs = grant->request.kind == JOB_DEBUG || grant->request.kind == JOB_PROVE;
    int yama = debugs || grant->request.kind == JOB_STACK ? yama_scope(rootfs) : 0;
    const char *obstacle = target ? attach_obstacle(target, who, yama) : NULL;
    if (grant->request.wanted == WANTS_ROOT)
        return "root was asked for";
    if (who->uid != 0 && yama == 2)
        return "Yama lets only root debug";
    if (!obstacle && debugs && target && grant->ceiling == PRIVILEGE_ROOT && process_watched((pid_t)grant->request.pid))
        return "only root can have the service's watchdog wait";
    return obstacle;
}

/* The debugger's back end runs inside the target, and can open only FIFOs of the target's account. So the job is that
 * account, with those of root's rights that worker/attach/rights.h tells of. */
static void advise_tracing(const struct job_request *request, const struct process *target, struct rights *rights) {
    pid_t pid = (pid_t)request->pid;
    rights_set(rights, &target->identity);
    rights->capabilities = TO_LOOK;
    if (request->kind == JOB_DEBUG)
        rights->capabilities |=
            ATTACH_CAPABILITIES | (process_watched(pid) || unit_ask(pid).has_watchdog ? CAP(SYS_ADMIN) : 0);
}

static void advise(const struct grant *grant, const char *rootfs, struct identity *who, struct advice *advice) {
    const struct job_request *request = &grant->request;
    pid_t pid = (pid_t)request->pid;
    bool may_be_root = grant->ceiling == PRIVILEGE_ROOT || who->uid == 0;
    AUTO_PROCESS struct process process = {0};
    const struct process *target = pid && request->kind != JOB_MIRROR && process_read(pid, &process) ? &process : NULL;
    struct board_facts board = job_uses_gpu(request->kind) ? board_probe(rootfs) : (struct board_facts){0};
    struct gpu_facts gpu = job_uses_gpu(request->kind) ? gpu_probe(rootfs, &board) : (struct gpu_facts){0};
    struct need need = need_for_gpu(&gpu, request->kind == JOB_RUN ? NODES_CUDA : NODES_ALL, who);
    const char *why = why_root(grant, who, target, rootfs);
    /* In an attach, it is the process that opens the nodes. */
    if (need.level == NEED_ROOT && !pid && request->wanted != WANTS_ROOT)
        why = xformat("only root can open %s", need.reason->file.path);
    snprintf(advice->why_root, sizeof advice->why_root, "%s", why ? why : "");
    advice->in_container =
        grant->ceiling == PRIVILEGE_ROOT && request->wanted == WANTS_AUTO && pid && is_in_container(pid);

    bool must_look = request->kind == JOB_PROCESSES || request->wanted == WANTS_CONTAINER;
    if (may_be_root && (why || who->uid == 0 || must_look || (target && advice->in_container))) {
        advice->privilege = PRIVILEGE_ROOT;
    } else if (need.level == NEED_GROUPS && grant->ceiling >= PRIVILEGE_GROUPS) {
        /* By number: in a container the nodes' groups may have no name. */
        *who = identity_with(who, &need.groups);
        advice->privilege = PRIVILEGE_GROUPS;
    }
    rights_set(&advice->rights, who);
    if (advice->privilege == PRIVILEGE_ROOT && request->kind == JOB_STACK)
        advice->rights = (struct rights){NOBODY, NOBODY, TO_LOOK};
    else if (advice->privilege == PRIVILEGE_ROOT && target)
        advise_tracing(request, target, &advice->rights);
    else if (advice->privilege == PRIVILEGE_ROOT && request->kind == JOB_PROCESSES)
        advice->rights.capabilities = TO_LOOK;
    else if (advice->privilege == PRIVILEGE_ROOT && who->uid != 0 && !pid)
        advice->rights = (struct rights){.group_count = 1};
}

/* If the account has gone, the job says so. */
void adviser_serve(const struct grant *grant, const char *rootfs) {
    static struct advice advice;
    struct account account = {0};
    advice.rights = (struct rights){grant->uid, NOBODY};
    if (account_for_token(rootfs, grant->user, &account) && account.identity.uid == grant->uid) {
        /* An agent that an ordinary user has started gives a job what it has itself. */
        struct identity who = grant->uid == geteuid() && grant->uid != NOBODY ? identity_of_self() : account.identity;
        advise(grant, rootfs, &who, &advice);
    }
    _exit(write_all(AGENT_FD, &advice, sizeof advice) < 0);
}
