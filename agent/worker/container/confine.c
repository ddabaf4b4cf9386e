#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"
#include "base/text.h"
#include "filter.h"
#include "probe/rootfs.h"

static char *failure(const char *what) {
    return xformat("%s: %s", what, strerror(errno));
}

static bool write_to(const char *path, const char *text) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static struct strv lines_of(pid_t pid, const char *file) {
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, file);
    AUTO_FREE char *text = NULL;
    file_read_text(path, 1 << 20, &text);
    return strv_of(text, "\n");
}

/* They hold its device rules and its limits. Each line is NUMBER:CONTROLLERS:PATH. */
static char *join_cgroups(pid_t init) {
    AUTO_STRV struct strv ours = lines_of(getpid(), "cgroup");
    AUTO_STRV struct strv theirs = lines_of(init, "cgroup");
    if (theirs.count != ours.count)
        return xstrdup("its cgroups cannot be read");
    STRV_FOREACH(line, theirs) {
        if (strv_find(&ours, *line) >= 0)
            continue;
        char *path = *line;
        strsep(&path, ":");
        const char *hierarchy = strsep(&path, ":");
        if (!path)
            return xstrdup("its cgroups cannot be read");
        hierarchy = after_prefix(hierarchy, "name=") ? after_prefix(hierarchy, "name=") : hierarchy;
        hierarchy = !*hierarchy && rootfs_has(NULL, "/sys/fs/cgroup/unified/cgroup.procs") ? "unified" : hierarchy;
        AUTO_FREE char *list = xformat("/sys/fs/cgroup/%s%s/cgroup.procs", hierarchy, path);
        if (!write_to(list, "0"))
            return failure(list);
    }
    return NULL;
}

/* A line for each resource, in order, after a heading. A limit that we may not raise so far stays lower. */
static void take_limits(pid_t init) {
    enum { NAME_WIDTH = 26 };
    AUTO_STRV struct strv lines = lines_of(init, "limits");
    for (size_t i = 1; i < lines.count && strlen(lines.items[i]) > NAME_WIDTH; i++) {
        AUTO_STRV struct strv words = strv_of(lines.items[i] + NAME_WIDTH, " ");
        uint64_t soft = RLIM_INFINITY;
        uint64_t hard = RLIM_INFINITY;
        struct rlimit ours;
        if (words.count < 2 || getrlimit((int)i - 1, &ours) < 0)
            continue;
        parse_number(words.items[0], UINT64_MAX, &soft);
        parse_number(words.items[1], UINT64_MAX, &hard);
        if (setrlimit((int)i - 1, &(struct rlimit){soft, hard}) < 0)
            setrlimit((int)i - 1, &(struct rlimit){soft < ours.rlim_max ? soft : ours.rlim_max, ours.rlim_max});
    }
}

static char *join_namespaces(const struct container *container) {
    static const char *const kinds[] = {"ns/cgroup", "ns/ipc", "ns/uts", "ns/net", "ns/time", "ns/pid"};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        AUTO_FREE char *ours = xformat("/proc/self/%s", kinds[i]);
        if (access(ours, F_OK) < 0 || process_shares(container->facts.init, getpid(), kinds[i]))
            continue;
        AUTO_CLOSE int fd = openat(container->folder, kinds[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0 || setns(fd, 0) < 0)
            return failure(kinds[i]);
    }
    return NULL;
}

static bool set_capabilities(uint64_t held, uint64_t inheritable) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    for (int i = 0; i < 2; i++)
        sets[i] = (struct __user_cap_data_struct){(uint32_t)(held >> 32 * i), (uint32_t)(held >> 32 * i),
                                                  (uint32_t)(inheritable >> 32 * i)};
    return syscall(SYS_capset, &header, sets) == 0;
}

/* The ids are the board's, so they are taken before the user namespace `users` (or -1) gives them other numbers. */
static bool take_rights(const struct confinement *how, int users) {
    const struct process *model = how->model;
    uint64_t bounding = model->bounding | how->more;
    uint64_t held = (model->capabilities & model->bounding) | how->more;
    uint64_t ambient = (model->ambient & held) | how->more;
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || !identity_assume(&model->identity) ||
        !set_capabilities(held | 1 << CAP_SETPCAP | 1 << CAP_SYS_ADMIN, 0) ||
        (users >= 0 && setns(users, CLONE_NEWUSER) < 0))
        return false;
    for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++)
        if (!(bounding >> number & 1) && prctl(PR_CAPBSET_DROP, number) < 0)
            return false;
    if (!set_capabilities(held, ambient))
        return false;
    for (unsigned long number = 0; number < 64; number++)
        if (ambient >> number & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0)
            return false;
    return true;
}

static int open_users(const struct container *container) {
    return container->facts.own_ids ? openat(container->folder, "ns/user", O_RDONLY | O_CLOEXEC) : -1;
}

bool confine_allows_tracing(const struct confinement *how, pid_t pid) {
    AUTO_FREE char *memory = xformat("/proc/%d/mem", pid);
    AUTO_CLOSE int users = open_users(how->container);
    pid_t child = fork();
    if (child == 0)
        _exit(!take_rights(how, users) || open(memory, O_RDONLY | O_CLOEXEC) < 0);
    return child > 0 && spawn_wait(child) == 0;
}

char *confine(const struct confinement *how, const struct view *view) {
    const struct container *container = how->container;
    const json_t *process = json_object_get(container->config, "process");
    const char *apparmor = json_get_text_or(process, "apparmorProfile", "");
    const char *selinux = json_get_text_or(process, "selinuxLabel", "");
    AUTO_FREE char *label =
        *apparmor && !streq(apparmor, "unconfined") ? xformat("changeprofile %s", apparmor) : xstrdup(selinux);
    AUTO_CLOSE int labeller =
        *label ? open(*selinux ? "/proc/self/attr/exec" : "/proc/self/attr/current", O_WRONLY | O_CLOEXEC) : -1;
    AUTO_CLOSE int users = open_users(container);
    if (container->facts.own_ids && users < 0)
        return failure("ns/user");
    /* If the debugger's memory is what takes the container past its limit, the debugger is to go. */
    write_to("/proc/self/oom_score_adj", "1000");
    take_limits(container->facts.init);
    char *fault = join_cgroups(container->facts.init);
    if (fault || (fault = join_namespaces(container)))
        return fault;
    if (setns(view->mounts, CLONE_NEWNS) < 0 || (view->beside && chroot(LENT_FOLDER) < 0) || chdir("/") < 0)
        return failure("its mounts");
    if (*label && write(labeller, label, strlen(label)) < 0)
        return failure("its security label");
    /* Undumpable, so that the container's processes can neither trace us nor use our descriptors. */
    if (!take_rights(how, users) || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return failure("its user's rights");
    errno = -filter_load(json_object_get(json_object_get(container->config, "linux"), "seccomp"));
    return errno ? failure("its seccomp profile") : NULL;
}
