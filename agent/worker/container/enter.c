#include "enter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/path.h"
#include "base/self.h"
#include "base/spawn.h"
#include "base/text.h"
#include "confine.h"
#include "forwarder.h"
#include "lend.h"
#include "stores.h"

void enter_seal_self(char **argv) {
    int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int held = fcntl(self, F_GET_SEALS);
    if (held >= 0 && (held & seals) == seals) {
        AUTO_FREE char *folder = path_folder(argv[0]);
        helpers_are_in(folder);
        prctl(PR_SET_NAME, basename(argv[0]));
        return;
    }
    int copy = memfd_create("jetson-debug-worker", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    ssize_t count = 0;
    while ((count = sendfile(copy, self, NULL, 1 << 30)) > 0)
        continue;
    if (count == 0 && fcntl(copy, F_ADD_SEALS, seals) == 0)
        fexecve(copy, argv, environ);
    _exit(worker_refuse("worker-failed", NULL, "Cannot run a sealed copy of the worker: %s", strerror(errno)));
}

/* The variables that `docker exec` gives. */
static void take_environment(struct worker *worker, const struct container *container) {
    const json_t *process = json_object_get(container->config, "process");
    AUTO_STRV struct strv variables = {0};
    clearenv();
    json_get_texts(container->facts.seen_at ? NULL : process, "env", &variables);
    STRV_FOREACH(entry, variables) {
        char *value = *entry;
        const char *name = strsep(&value, "=");
        if (value)
            setenv(name, value, 1);
    }
    /* An entry point may have gone over to another user. */
    if (!getenv("HOME") || json_get_number(json_object_get(process, "user"), "uid") != geteuid())
        setenv("HOME", worker->account.home, 1);
    replace(&worker->account.home, xstrdup(getenv("HOME")));
    /* That one is for the program, and not for its debugger. */
    unsetenv("LD_PRELOAD");
    setenv("TMPDIR", container->facts.seen_at ? "/tmp" : STORE_FOLDER, 1);
}

/* From here on the job's account is the container's user. */
static void settle_in(struct worker *worker, struct container *container, struct strv self) {
    const char *seen_at = container->facts.seen_at;
    accounts_shun_name_service();
    account_free(&worker->account);
    if (!account_find(seen_at, NULL, geteuid(), &worker->account))
        worker->account =
            (struct account){.name = xformat("%u", geteuid()), .home = xstrdup("/"), .identity = identity_of_self()};
    worker->user = worker->account.name;
    worker->rootfs = NULL;
    worker->store = STORE_FOLDER;
    worker->store_user = geteuid();
    worker->ceiling = PRIVILEGE_USER;
    helpers_are_in(seen_at ? HELPER_DIR : LENT_FOLDER HELPER_DIR);
    self_starts_as(self);
    take_environment(worker, container);
    container_probe_rights(&container->facts);
}

/* The process that enters cannot itself join the container's pids. It returns in its child, which has no descriptor of
 * the board. */
static void go_through(const struct confinement *how, const struct view *view, int connection) {
    AUTO_STRV struct strv open_fds = folder_names("/proc/self/fd");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(connection, AGENT_FD) < 0 || dup2(nothing, STDOUT_FILENO) < 0 || setsid() < 0)
        _exit(1);
    const char *fault = confine(how, view);
    close(nothing);
    STRV_FOREACH(number, open_fds)
        if (strtol(*number, NULL, 10) > STDERR_FILENO)
            close((int)strtol(*number, NULL, 10));
    pid_t keeper = fault ? 0 : fork();
    if (fault || keeper < 0)
        _exit(worker_refuse("not-ready", NULL, "Cannot enter container %s with no more than its rights: %s",
                            how->container->facts.name, fault ? fault : strerror(errno)));
    if (keeper == 0)
        return;
    close(AGENT_FD);
    _exit(spawn_wait(keeper));
}

/* From here on the job knows its target by the container's number. */
static bool find_model(struct worker *worker, const struct container *container, pid_t pid, struct process *model) {
    AUTO_PROCESS struct process init = {0};
    if (!process_read(container->facts.init, &init) || !process_read(pid ? pid : container->facts.init, model) ||
        !container_runs(container))
        return REFUSED("no-container", NULL, "Container %s has stopped, or the process has", container->facts.name);
    model->bounding &= init.bounding;
    /* Anyone gets every capability in a user namespace that they make, but for that namespace alone. */
    if (pid && access("/proc/self/ns/user", F_OK) == 0 && !process_shares(pid, container->facts.init, "ns/user"))
        model->capabilities = model->ambient = 0;
    if (pid)
        worker->target = model->own_pid;
    return true;
}

static bool go_in(struct worker *worker, struct container *container, enum job_kind kind, pid_t pid, const char *lend) {
    AUTO_PROCESS struct process model = {0};
    CLEANUP(view_free) struct view view = VIEW_NONE;
    struct confinement how = {container, &model};
    if (!find_model(worker, container, pid, &model))
        return false;
    view.beside = pid && kind != JOB_MIRROR && !confine_allows_tracing(&how, pid);
    if (view.beside && worker->asked->debugger == DEBUGGER_BOARD)
        return REFUSED("no-debugger", NULL,
                       "This attach takes more rights than a debugger among the image's files may have");
    if (view.beside) {
        how.more = 1 << CAP_SYS_PTRACE | (model.memory_is_roots ? 1 << CAP_DAC_OVERRIDE : 0);
        container->facts.seen_at = xformat("/proc/%d/root", model.own_pid);
    }

    AUTO_STRV struct strv self = {0};
    lend_store(&view, container, worker->account.identity.uid);
    /* Someone's own folder is not for the image's programs to see, so its server is not tried. */
    if (lend) {
        view_lend(&view, lend, lend);
        worker->server_was_tried = true;
    }
    if (kind == JOB_DEBUG || kind == JOB_RUN || kind == JOB_PROVE || kind == JOB_INSPECT || kind == JOB_REPORT) {
        worker->outside = facts_probe(&(struct facts_query){.rootfs = worker->rootfs, .config = &worker->config},
                                      (struct subject){.user = xstrdup("root")});
        lend_debuggers(&view, worker->rootfs, worker->outside, &container->facts);
        self = lend_helpers(&view);
    }
    if (view.fault || !view_make(&view, container))
        return REFUSED("not-ready", NULL, "Cannot enter container %s: %s", container->facts.name, view.fault);
    int ends[2];
    pid_t entering = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (entering < 0)
        return REFUSED("worker-failed", NULL, "Cannot start the job: %s", strerror(errno));
    if (entering > 0) {
        close(ends[1]);
        forwarder_serve(container, &view, ends[0], entering);
    }
    go_through(&how, &view, ends[1]);
    view.mounts = container->folder = -1;
    settle_in(worker, container, self);
    self = (struct strv){0};
    return true;
}

bool enter_container(struct worker *worker, enum job_kind kind, const char *lend) {
    static struct container container = CONTAINER_NONE;
    const char *name = worker->asked->container;
    pid_t asked = worker->asked->pid;
    /* These go into each store by themselves. */
    if (kind == JOB_LIST_TREES || kind == JOB_CLEAR_TREES)
        return true;
    AUTO_FREE char *fault = name ? container_find(name, &worker->account, &container) : NULL;
    if (fault && (kind == JOB_MIRROR || kind == JOB_DOWNLOAD) && !asked && stores_enter(worker)) {
        worker->not_running = TAKE(fault);
        return true;
    }
    if (fault)
        return REFUSED("no-container", NULL, "%s", fault);
    if (!name && !container_find_by_process(asked, &worker->account, &container)) {
        worker->why_root = "the process is in a container that neither Docker nor Podman knows";
        return true;
    }
    worker->container = &container.facts;
    /* The host cannot have tried the server of a container that it did not know of. */
    worker->server_was_tried &= name != NULL;
    pid_t pid = name && asked ? container_process(&container, asked) : asked;
    if (asked && !pid)
        return REFUSED(kind == JOB_DEBUG ? "not-found" : "no-container", NULL,
                       "Container %s has no process %d. 'jetson-debug ps --container %s' lists them", name, asked,
                       name);
    /* A list starts nothing, and must see into the processes of every user there. */
    return kind == JOB_PROCESSES || go_in(worker, &container, kind, pid, lend);
}
