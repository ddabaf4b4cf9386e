/* Does one job for the agent, as the identity that the broker gave it. Standard input is the connection. */
#include <getopt.h>
#include <signal.h>

#include "base/log.h"
#include "base/scratch.h"
#include "base/text.h"
#include "keeper.h"
#include "probe/proof.h"
#include "prober.h"
#include "worker.h"
#include "worker/container/enter.h"
#include "worker/session/catcher.h"
#include "worker/session/gdb_requests.h"
#include "worker/session/launch.h"

struct start {
    struct worker worker;
    struct job_description asked;
    const char *name, *lend;
    bool enters;
};

static enum privilege privilege_named(const char *name) {
    return streq(name, "root") ? PRIVILEGE_ROOT : streq(name, "groups") ? PRIVILEGE_GROUPS : PRIVILEGE_USER;
}

static bool read_options(int argc, char **argv, struct start *start) {
    static const struct option known[] = {
        {"user", required_argument, NULL, 0},     {"root", required_argument, NULL, 0},
        {"why-root", required_argument, NULL, 0}, {"privilege", required_argument, NULL, 0},
        {"ceiling", required_argument, NULL, 0},  {"lend", required_argument, NULL, 0},
        {"enter", no_argument, NULL, 'e'},        {0}};
    const char *privilege = NULL;
    const char *ceiling = NULL;
    const char **slots[] = {&start->worker.user, &start->worker.rootfs, &start->worker.why_root, &privilege, &ceiling,
                            &start->lend};
    for (int index = 0, r = 0; (r = getopt_long(argc, argv, "", known, &index)) != -1;) {
        if (r == 'e')
            start->enters = true;
        else if (r == 0)
            *slots[index] = optarg;
        else
            return false;
    }
    start->worker.privilege = privilege_named(privilege);
    start->worker.ceiling = privilege_named(ceiling);
    start->name = argv[optind];
    return optind + 1 == argc;
}

static int do_job(struct start *start, enum job_kind kind) {
    static int (*const jobs[JOB_KINDS])(struct worker *) = {
        [JOB_DEBUG] = job_session,         [JOB_PROVE] = job_prove,
        [JOB_INSPECT] = job_inspect,       [JOB_COMPARE] = job_compare,
        [JOB_STORE] = job_store,           [JOB_LIBRARIES] = job_libraries,
        [JOB_PROCESSES] = job_processes,   [JOB_MIRROR] = job_mirror,
        [JOB_LIST_TREES] = job_list_trees, [JOB_CLEAR_TREES] = job_clear_trees,
        [JOB_DOWNLOAD] = job_download,     [JOB_RUN] = job_session,
        [JOB_REPORT] = job_status};
    struct worker *worker = &start->worker;
    worker->target = worker->asked->pid;
    worker->server_was_tried = worker->asked->server_was_tried;
    if (!start->enters && description_rights(worker->asked) == WANTS_CONTAINER)
        return worker_refuse("root-not-allowed", NULL, "This job was not given the right to enter a container");
    if (start->enters && !enter_container(worker, kind, start->lend))
        return 0;
    if (start->enters)
        worker->cleanup = keeper_start();
    return jobs[kind](worker);
}

static int run(struct start *start) {
    static const char *const names[] = JOB_NAMES;
    struct worker *worker = &start->worker;
    struct frame frame;
    bool came = worker_read(worker, &frame);
    AUTO_FREE char *settings = came && frame.type == FRAME_SETTINGS ? xstrndup(frame.data, frame.length) : NULL;
    AUTO_FREE char *fault = config_parse(&worker->config, settings ? settings : "");
    if (!came || fault || (settings && !worker_read(worker, &frame)) || frame.type != FRAME_REQUEST)
        return worker_refuse("bad-request", NULL, "The job's request did not come");

    /* No broker stands before a report, which starts nothing of the user's. */
    AUTO_JSON json_t *subject = streq(start->name, "status") ? json_loadb(frame.data, frame.length, 0, NULL) : NULL;
    if (subject) {
        worker->user = json_get_text(subject, "user");
        worker->ceiling = privilege_named(json_get_text(subject, "ceiling"));
    }
    if (worker->user ? !account_for_token(worker->rootfs, worker->user, &worker->account) ||
                           (subject && json_get_number(subject, "uid") != worker->account.identity.uid)
                     : !subject)
        return worker_refuse("unauthorized", NULL,
                             "The token's account, %s, is gone or has a new uid; make a new token",
                             worker->user ? worker->user : "?");
    if (subject)
        return job_status(worker);
    for (enum job_kind kind = 0; kind < JOB_KINDS; kind++)
        if (streq(start->name, names[kind])) {
            fault = description_read(kind, frame.data, frame.length, &start->asked);
            return fault ? worker_refuse("bad-request", NULL, "%s", fault) : do_job(start, kind);
        }
    return worker_refuse("bad-request", NULL, "There is no such job");
}

int main(int argc, char **argv) {
    if (argc >= 4 && streq(argv[1], LAUNCH_COMMAND))
        return launch_exec(argv[2], argv + 3);
    if (argc == 3 && streq(argv[1], TRIAL_COMMAND))
        return trial_main(argv[2]);
    if (argc == 3 && streq(argv[1], ASK_COMMAND))
        return gdb_request_make(argv[2]);
    if (argc == 7 && streq(argv[1], CATCHER_COMMAND))
        return catcher_main(argv[2], argv[3], argv[4], argv[5], argv[6]);
    if (argc == 2 && streq(argv[1], "sweep")) {
        scratch_sweep();
        return 0;
    }
    struct start start = {.worker.asked = &start.asked};
    if (argc == 2 && streq(argv[1], "prober")) {
        prober_serve();
        start.name = "status";
    } else if (!read_options(argc, argv, &start)) {
        log_error("this program is started by jetson-debug-agent");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    /* A job that goes into a container gets its keeper there. */
    if (start.enters)
        enter_seal_self(argv);
    else
        start.worker.cleanup = keeper_start();
    int code = run(&start);
    description_free(&start.asked);
    buffer_free(&start.worker.input);
    account_free(&start.worker.account);
    config_free(&start.worker.config);
    facts_free(start.worker.outside);
    free(start.worker.not_running);
    return code;
}
