/* Does one job for the agent, with the rights that the broker gave it. Standard input is the connection. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "keeper.h"
#include "probe/proof.h"
#include "wire/detached.h"
#include "wire/services.h"
#include "worker/attach/rights.h"
#include "worker/container/stores.h"
#include "worker/crash/catcher.h"
#include "worker/detached/spool.h"
#include "worker/service/takeover.h"
#include "worker/session/gdb_requests.h"
#include "worker/session/launch.h"

static struct grant grant;
static struct job_description asked;
static struct worker worker = {.grant = &grant, .asked = &asked};

/* A report starts the toolkits' servers, which must not get at the key or the tokens. So under systemd a service with
 * an account of its own makes the reports. This serves its socket, and returns only in a child for each connection.
 * When it has been idle it leaves, and systemd starts it again when it is needed. */
static void serve_prober(void) {
    enum { IDLE_MS = 5 * 60 * 1000 };
    /* A server shares our account, and must not be able to trace us and so change other reports. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGCHLD, SIG_IGN);
    while (wait_for(AGENT_FD, POLLIN, now_ms() + IDLE_MS) == 0) {
        AUTO_CLOSE int connection = accept4(AGENT_FD, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0 && fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            dup2(connection, AGENT_FD);
            return;
        }
    }
    _exit(0);
}

static bool read_request(bool inside, struct frame *frame) {
    if (inside && worker_read(&worker, frame))
        settle_in_container(&worker, frame);
    bool came = worker_read(&worker, frame);
    AUTO_FREE char *settings = came && frame->type == FRAME_SETTINGS ? xstrndup(frame->data, frame->length) : NULL;
    AUTO_FREE char *fault = config_parse(&worker.config, settings ? settings : "");
    return (came && !fault && (!settings || worker_read(&worker, frame)) && frame->type == FRAME_REQUEST) ||
           REFUSED("bad-request", NULL, "The job's request did not come");
}

static bool find_account(json_int_t uid) {
    return (account_for_token(worker.rootfs, worker.user, &worker.account) && worker.account.identity.uid == uid) ||
           REFUSED("unauthorized", NULL, "The token's account, %s, is gone or has a new uid; make a new token",
                   worker.user);
}

/* No broker stands before a report, which starts nothing of the user's. */
static int report(const struct frame *request) {
    AUTO_JSON json_t *subject = json_loadb(request->data, request->length, 0, NULL);
    worker.user = json_get_text(subject, "user");
    worker.ceiling = (enum privilege)json_get_number(subject, "ceiling");
    return !worker.user || find_account(json_get_number(subject, "uid")) ? job_status(&worker) : 0;
}

static int do_job(const struct frame *request, bool outside, bool spools) {
    static int (*const jobs[JOB_KINDS])(struct worker *) = {
        [JOB_DEBUG] = job_session,         [JOB_PROVE] = job_prove,
        [JOB_INSPECT] = job_inspect,       [JOB_COMPARE] = job_compare,
        [JOB_STORE] = job_store,           [JOB_LIBRARIES] = job_libraries,
        [JOB_PROCESSES] = job_processes,   [JOB_MIRROR] = job_mirror,
        [JOB_LIST_TREES] = job_list_trees, [JOB_CLEAR_TREES] = job_clear_trees,
        [JOB_DOWNLOAD] = job_download,     [JOB_RUN] = job_session,
        [JOB_REPORT] = job_status,         [JOB_STACK] = job_stack,
        [JOB_CRASHES] = job_crashes,       [JOB_RESUME] = job_resume};
    enum job_kind kind = grant.request.kind;
    AUTO_FREE char *fault = description_read(kind, request->data, request->length, &asked);
    if (fault)
        return worker_refuse("bad-request", NULL, "%s", fault);
    if (description_rights(&asked) == WANTS_CONTAINER && grant.request.wanted != WANTS_CONTAINER)
        return worker_refuse("root-not-allowed", NULL, "This job was not given the right to enter a container");
    if (outside)
        outside_serve(&worker);
    if (!worker.container && !find_account(grant.uid))
        return 0;
    if (!worker.container)
        settle_on_board(&worker);
    if (spools)
        return asked.detach && asked.id && asked.kept
                   ? spooler_serve(&worker)
                   : worker_refuse("bad-request", NULL, "The job is not a detached one");
    worker.target = grant.target ? grant.target : asked.pid;
    return *grant.not_running && (kind == JOB_MIRROR || kind == JOB_DOWNLOAD) && !stores_enter(&worker)
               ? 0
               : jobs[kind](&worker);
}

int main(int argc, char **argv) {
    const char *task = argv[1];
    if (argc >= 4 && streq(task, LAUNCH_COMMAND))
        return launch_exec(argv[2], argv + 3);
    if (argc == 3 && streq(task, TRIAL_COMMAND))
        return trial_main(argv[2]);
    if (argc == 3 && streq(task, ASK_COMMAND))
        return gdb_request_make(argv[2]);
    if (argc == 7 && streq(task, CATCHER_COMMAND))
        return catcher_main(argv[2], argv[3], argv[4], argv[5], argv[6]);
    if (argc == 2 && streq(task, RESTORE_COMMAND))
        return takeovers_undo();
    bool reports = is_one_of(task, "prober status");
    if (!reports && (!grant_receive(&grant) || close(GRANT_FD) < 0))
        return -2 * fail("this program is started by jetson-debug-agent");
    if (streq(task, "prober"))
        serve_prober();
    worker.user = grant.user;
    worker.rootfs = reports ? argv[2] : *grant.rootfs ? grant.rootfs : NULL;
    worker.privilege = grant.advice.privilege;
    worker.ceiling = grant.ceiling;
    worker.why_root = *grant.advice.why_root ? grant.advice.why_root : NULL;
    if (streq(task, "advise"))
        adviser_serve(&grant, worker.rootfs);
    if (streq(task, "sweep-stores"))
        return stores_sweep();

    bool outside = streq(task, "outside");
    bool inside = grant.init && !outside && !job_only_looks(grant.request.kind);
    /* The container's processes must neither trace us nor use our descriptors. We were started through a loader. */
    if (inside && (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, WORKER_NAME) < 0))
        return 1;
    if (grant.advice.rights.capabilities && !rights_settle())
        return 1;
    signal(SIGPIPE, SIG_IGN);
    bool spools = streq(task, SPOOL_TASK);
    worker.cleanup = outside || spools ? NULL : keeper_start();
    struct frame request;
    return !read_request(inside, &request) ? 0 : reports ? report(&request) : do_job(&request, outside, spools);
}
