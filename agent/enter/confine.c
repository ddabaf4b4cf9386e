#include "confine.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

static bool write_to(const char *path, const char *text) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

/* They hold its device rules and its limits. Each line is NUMBER:CONTROLLERS:PATH. */
static bool join_cgroups(pid_t init) {
    AUTO_STRV struct strv ours = strv_of(process_file(getpid(), "cgroup"), "\n");
    AUTO_STRV struct strv theirs = strv_of(process_file(init, "cgroup"), "\n");
    STRV_FOREACH(line, theirs) {
        char *path = strv_find(&ours, *line) < 0 ? strchr(*line, ':') : NULL;
        if (!path++)
            continue;
        const char *hierarchy = strsep(&path, ":");
        hierarchy = after_prefix(hierarchy, "name=") ? after_prefix(hierarchy, "name=") : hierarchy;
        hierarchy = !*hierarchy && access("/sys/fs/cgroup/unified/cgroup.procs", F_OK) == 0 ? "unified" : hierarchy;
        if (!path || !write_to(PATH("/sys/fs/cgroup/%s%s/cgroup.procs", hierarchy, path), "0"))
            return false;
    }
    return theirs.count == ours.count;
}

/* A line for each resource, in order, after a heading. A limit that we may not raise so far stays lower. */
static void take_limits(pid_t init) {
    enum { NAME_WIDTH = 26 };
    AUTO_STRV struct strv lines = strv_of(process_file(init, "limits"), "\n");
    struct rlimit ours;
    for (int i = 0; i + 1 < (int)lines.count && getrlimit(i, &ours) == 0; i++) {
        AUTO_STRV struct strv words = strv_of(lines.items[i + 1] + NAME_WIDTH, " ");
        uint64_t soft = RLIM_INFINITY;
        uint64_t hard = RLIM_INFINITY;
        parse_number(words.items[0], UINT64_MAX, &soft);
        parse_number(words.items[1], UINT64_MAX, &hard);
        if (setrlimit(i, &(struct rlimit){soft, hard}) < 0)
            setrlimit(i, &(struct rlimit){soft < ours.rlim_max ? soft : ours.rlim_max, ours.rlim_max});
    }
}

static bool join_namespaces(const struct container *container) {
    FOREACH_IN(kind, strv_of("ns/cgroup ns/ipc ns/uts ns/net ns/time ns/pid", " ")) {
        AUTO_CLOSE int fd = openat(container->folder, kind, O_RDONLY | O_CLOEXEC);
        if (access(PATH("/proc/self/%s", kind), F_OK) == 0 && !process_shares(container->init, getpid(), kind) &&
            setns(fd, 0) < 0)
            return false;
    }
    return true;
}

/* The ids are the board's, so they are taken before a user namespace gives them other numbers. Only its root has any
 * capability but the ambient ones once it starts a program. */
static bool take_rights(const struct confinement *how, int users) {
    const struct process *model = &how->model;
    uint64_t held = (model->capabilities & model->bounding) | how->more;
    uint64_t ambient = (model->ambient & held) | how->more;
    uint64_t to_finish = held | CAP(SETPCAP) | CAP(SYS_ADMIN);
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || !identity_assume(&model->identity) ||
        !capabilities_set(to_finish, to_finish, 0) || (how->container->own_ids && setns(users, CLONE_NEWUSER) < 0))
        return false;
    for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++)
        if (!((model->bounding | how->more) >> number & 1) && prctl(PR_CAPBSET_DROP, number) < 0)
            return false;
    held = geteuid() == 0 ? held : ambient;
    return capabilities_set(held, held, ambient);
}

bool confine_allows_tracing(const struct confinement *how, pid_t pid) {
    pid_t child = fork();
    if (child == 0)
        _exit(!take_rights(how, openat(how->container->folder, "ns/user", O_RDONLY | O_CLOEXEC)) ||
              open(PATH("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC) < 0);
    return child > 0 && spawn_wait(child) == 0;
}

const char *confine(const struct confinement *how, const struct view *view, struct entry_plan *plan) {
    const struct container *container = how->container;
    const json_t *process = json_object_get(container->config, "process");
    const char *apparmor = json_get_text_or(process, "apparmorProfile", "");
    const char *selinux = json_get_text_or(process, "selinuxLabel", "");
    const char *label = *apparmor && !streq(apparmor, "unconfined") ? xformat("changeprofile %s", apparmor) : selinux;
    int labeller = open(*selinux ? "/proc/self/attr/exec" : "/proc/self/attr/current", O_WRONLY | O_CLOEXEC);
    int users = openat(container->folder, "ns/user", O_RDONLY | O_CLOEXEC);
    /* If the debugger's memory is what takes the container past its limit, the debugger is to go. */
    write_to("/proc/self/oom_score_adj", "1000");
    take_limits(container->init);
    if (!join_cgroups(container->init))
        return "its cgroups";
    if (!join_namespaces(container) || setns(view->mounts, CLONE_NEWNS) < 0 ||
        (view->beside && chroot(LENT_FOLDER) < 0) || chdir("/") < 0)
        return "its namespaces";
    if (*label && write(labeller, label, strlen(label)) < 0)
        return "its security label";
    /* Undumpable, so that the container's processes can neither trace us nor use our descriptors. */
    if (!take_rights(how, users) || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return "its user's rights";
    /* None is left that leads to the board. */
    FOREACH_IN(number, folder_names("/proc/self/fd"))
        if (strtol(number, NULL, 10) > GRANT_FD)
            close((int)strtol(number, NULL, 10));
    struct sock_fprog filter = {plan->filter_length, plan->filter};
    return filter.len && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0 ? "its seccomp profile" : NULL;
}
