#include "probe/container.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "probe/process.h"
#include "probe/rootfs.h"

/* Not by the namespace of mounts, because what we start in a container has one of its own. */
bool container_has(const struct container_facts *container, pid_t pid) {
    return process_shares(container->init, pid, "root") && process_shares(container->init, pid, "ns/pid");
}

void container_probe_rights(struct container_facts *container) {
    AUTO_PROCESS struct process self = {0};
    process_read(getpid(), &self);
    /* There is no process 0, so any other error is a seccomp filter's. */
    container->may_trace = ptrace(PTRACE_PEEKDATA, 0, NULL, NULL) < 0 && errno == ESRCH;
    container->may_profile = self.capabilities >> CAP_SYS_ADMIN & 1 && !container->own_ids;
    container->has_shell = rootfs_has_file(container->seen_at, "/bin/sh");
}

void container_mend_board(struct board_facts *board, struct board_facts *outside) {
    *board = *outside;
    board->model = xstrdup(outside->model);
    board->soc = xstrdup(outside->soc);
    board->container = true;
    outside->garbled = (struct strv){0};
}

void container_mend_system(struct system_facts *system, struct system_facts *outside) {
    system->processes_seen = outside->processes_seen;
    replace(&system->display_server, TAKE(outside->display_server));
    replace(&system->display_manager, TAKE(outside->display_manager));
    system->timeouts_error = outside->timeouts_error;
    system->timeouts_on = outside->timeouts_on;
    system->timeout_ms = outside->timeout_ms;
    system->yama = outside->yama;
}

const struct toolkit *container_lender(const struct container_facts *container, const struct cuda_facts *outside,
                                       struct version release) {
    const struct toolkit *best = NULL;
    for (size_t i = 0; i < container->servers.count; i++) {
        const struct toolkit *toolkit = &outside->toolkits.items[i];
        if (!*container->servers.items[i])
            continue;
        if (release.parts ? version_compare(toolkit->version, release) == 0 : toolkit == outside->chosen)
            return toolkit;
        if (!best || version_compare(toolkit->version, best->version) > 0)
            best = toolkit;
    }
    return best;
}

void container_facts_free(struct container_facts *container) {
    free(container->name);
    free(container->id);
    free(container->image);
    free(container->cwd);
    free(container->preload);
    free(container->tmpdir);
    free(container->seen_at);
    free(container->configured);
    strv_free(&container->servers);
}
