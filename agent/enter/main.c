/* Takes a job into the container that its request names, or that its process is in. It is root, so it reads nothing of
 * the image, and leaves all that it can to the workers; wire/container.h tells how. It ends by exec or _exit, and frees
 * little. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "confine.h"
#include "wire/frame.h"
#include "wire/schema.h"

enum { PLAN_SECONDS = 60 };

/* A child of ours is for a moment among the container's processes, where one could open /proc/PID/exe and later write
 * to that file of the board. So we run from a sealed copy in memory. */
static void seal_self(char **argv) {
    int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int held = fcntl(self, F_GET_SEALS);
    if (held >= 0 && (held & seals) == seals)
        return;
    int copy = memfd_create(ENTER_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (sendfile(copy, self, NULL, 1 << 30) == lseek(self, 0, SEEK_END) && fcntl(copy, F_ADD_SEALS, seals) == 0)
        fexecve(copy, argv, environ);
    deny("worker-failed", "Cannot run a sealed copy of " ENTER_NAME ": %s", strerror(errno));
}

/* An engine removes a container's config when that has gone. What hosts had sent to it is then to go too. */
static void sweep_stores(const struct grant *grant) {
    bool due = false;
    FOREACH_IN(store, folder_paths(STORES))
        due |= path_exists(UNDER(store, "config")) && access(UNDER(store, "config"), F_OK) < 0;
    pid_t pid = due ? fork() : -1;
    if (pid == 0)
        grant_exec(grant, WORKER_NAME, "sweep-stores");
    if (pid > 0)
        spawn_wait(pid);
}

static void add_store(struct view *view, uid_t account, uid_t first_user) {
    const struct container *container = view->container;
    char *folder = path_under(STORES, container->id);
    char *store = xformat("%s/%u", folder, account);
    json_t *about =
        json_pack("{sisssI}", "version", STORE_VERSION, "name", container->name, "uid", (json_int_t)first_user);
    AUTO_CLOSE int turn = folder_make(STORES, 0700) == 0 ? folder_lock(STORES, LOCK_EX) : -1;
    if (turn < 0 || folder_make(folder, 0700) < 0 || folder_make(store, 01777) < 0 ||
        (symlink(container->config_path, UNDER(folder, "config")) < 0 && errno != EEXIST) ||
        (!json_equal(about, json_load_file(UNDER(folder, STORE_ABOUT), 0, NULL)) &&
         (json_dump_file(about, UNDER(folder, "new"), 0) < 0 ||
          rename(UNDER(folder, "new"), UNDER(folder, STORE_ABOUT)))))
        deny("not-ready", "Cannot enter container %s: its folder on the board cannot be made: %s", container->name,
             strerror(errno));
    view_add(view, store, STORE_FOLDER, true);
}

/* Returns the uid of the first process. */
static uid_t find_model(const struct container *container, pid_t pid, struct process *model) {
    struct process init = {0};
    if (!process_read(container->init, &init) || !process_read(pid ? pid : container->init, model) ||
        faccessat(container->folder, "ns/mnt", F_OK, 0) < 0)
        deny("no-container", "Container %s has stopped, or the process has", container->name);
    model->bounding &= init.bounding;
    /* Anyone gets every capability in a user namespace that they make, but for that namespace alone. */
    if (pid && access("/proc/self/ns/user", F_OK) == 0 && !process_shares(pid, container->init, "ns/user"))
        model->capabilities = model->ambient = 0;
    return init.identity.uid;
}

/* The process that enters cannot itself join the container's pids, so its child becomes the job's worker. */
static void go_through(const struct grant *grant, const struct confinement *how, const struct view *view,
                       struct entry_plan *plan, int connection) {
    struct strv command = {0};
    for (const char *word = plan->command; *word; word += strlen(word) + 1)
        strv_add(&command, word);
    if (dup2(connection, AGENT_FD) < 0 || dup2(open("/dev/null", O_RDWR), STDOUT_FILENO) < 0 || setsid() < 0 ||
        !grant_offer(grant) || !command.count)
        _exit(1);
    const char *fault = confine(how, view, plan);
    pid_t worker = fault ? -1 : fork();
    reset_signals();
    if (worker == 0)
        execve(command.items[0], command.items, (char *[]){NULL});
    if (worker <= 0)
        deny("not-ready", "Cannot enter container %s with no more than its rights: %s: %s", how->container->name,
             fault ? fault : "the worker", strerror(errno));
    close(AGENT_FD);
    _exit(spawn_wait(worker));
}

/* Passes SIGTERM on meanwhile, because only we are told when the unit stops. */
static int await_outside(pid_t outside) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    block_signal(SIGCHLD);
    while (!spawn_has_exited(outside))
        if (sigwaitinfo(&signals, NULL) == SIGTERM)
            kill(outside, SIGTERM);
    return spawn_wait(outside);
}

__attribute__((noreturn)) static void go_in(struct grant *grant, const struct container *container, pid_t pid) {
    static struct entry_plan plan;
    struct confinement how = {container};
    uid_t first_user = find_model(container, pid, &how.model);
    struct view view = {.container = container};
    if ((view.beside = pid && grant->request.kind != JOB_MIRROR && !confine_allows_tracing(&how, pid)))
        how.more = CAP(SYS_PTRACE) | (how.model.memory_is_roots ? CAP(DAC_OVERRIDE) : 0);
    grant->target = pid ? how.model.own_pid : 0;
    rights_set(&grant->advice.rights, &how.model.identity);
    if (!pid)
        sweep_stores(grant);
    add_store(&view, grant->uid, first_user);

    /* The workers end the job in good order, and we are needed after them. */
    block_signal(SIGTERM);
    pid_t outside = 0;
    int connection =
        grant_delegate(grant, WORKER_NAME, "outside", CAP(DAC_READ_SEARCH) | CAP(SYS_PTRACE), STDOUT_FILENO, &outside);
    char *about = json_dumps(json_pack("{sOsOsbsb}", "engine", container->answer, "config", container->config,
                                       "own_ids", container->own_ids, "beside", view.beside),
                             JSON_COMPACT);
    bool planned = frame_write(connection, FRAME_CONTAINER, about, strlen(about)) == 0 &&
                   receive_exactly(connection, &plan, sizeof plan, PLAN_SECONDS) && !plan.lent[sizeof plan.lent - 1] &&
                   !plan.lent[sizeof plan.lent - 2] && !plan.command[sizeof plan.command - 1] &&
                   !plan.command[sizeof plan.command - 2] && plan.filter_length <= BPF_MAXINSNS;
    /* If that worker has refused the job, the agent has heard so by now. */
    if (!planned)
        deny("worker-failed", "The worker did not say how to enter container %s", container->name);
    for (const char *source = plan.lent, *as = NULL; *source && *(as = strchr(source, 0) + 1);
         source = strchr(as, 0) + 1)
        view_add(&view, source, PATH(LENT_FOLDER "%s", path_normal(as)), false);
    view_make(&view);
    pid_t entering = fork();
    if (entering == 0)
        go_through(grant, &how, &view, &plan, connection);
    close(connection);
    /* A keeper that was killed may have left processes behind, and ours do not belong to our unit there. */
    if (await_outside(outside) == 0 && entering > 0 && spawn_wait(entering) != 0)
        view_clear(&view);
    shutdown(AGENT_FD, SHUT_RDWR);
    _exit(0);
}

int main(UNUSED int argc, char **argv) {
    static struct grant grant;
    struct container container = {0};
    if (!grant_receive(&grant))
        errx(2, "this program is started by jetson-debug-agent");
    seal_self(argv);
    helpers_are_in(FOLDER_OF(argv[0]));
    signal(SIGPIPE, SIG_IGN);
    const char *name = grant.request.wanted == WANTS_CONTAINER ? grant.request.container : "";
    uint32_t kind = grant.request.kind;
    pid_t asked = (pid_t)grant.request.pid;
    if (*name && !schema_is_container(name))
        deny("bad-request", "The request to the broker is malformed");
    const char *fault = *name ? container_find(name, &grant, &container) : NULL;
    snprintf(grant.container_id, sizeof grant.container_id, "%s", container.id ? container.id : "");
    snprintf(grant.not_running, sizeof grant.not_running, "%s", fault ? fault : "");
    /* These need only the stores, and a worker shuts itself into each. */
    if (kind == JOB_LIST_TREES || kind == JOB_CLEAR_TREES ||
        (fault && !asked && (kind == JOB_MIRROR || kind == JOB_DOWNLOAD)))
        grant_exec(&grant, WORKER_NAME, NULL);
    if (fault)
        deny("no-container", "%s", fault);
    bool found = *name || container_find_by_process(asked, &grant, &container);
    pid_t pid = *name && asked ? container_process(&container, asked) : asked;
    if (asked && !pid)
        deny(kind == JOB_DEBUG || kind == JOB_STACK ? "not-found" : "no-container",
             "Container %s has no process %d. 'jetson-debug ps --container %s' lists them", name, asked, name);
    grant.init = found ? container.init : 0;
    if (found && !job_only_looks(kind))
        go_in(&grant, &container, pid);
    grant.target = pid;
    strcpy(grant.advice.why_root, "the process is in a container that neither Docker nor Podman knows");
    if (!rights_assume(&grant.advice.rights))
        deny("worker-failed", "Cannot take on the job's rights: %s", strerror(errno));
    grant_exec(&grant, WORKER_NAME, NULL);
}
