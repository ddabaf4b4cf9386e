/* Leads a session of any kind from its request to its end. */
#include <sys/file.h>

#include "admission.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "children.h"
#include "ending.h"
#include "held.h"
#include "probe/rootfs.h"
#include "report/report.h"
#include "rules/rules.h"
#include "worker/attach/rights.h"

#define KIND_DECLARATION(constant, name, code) extern const struct session_kind code;
#define KIND_ADDRESS(constant, name, code) &(code),
SESSION_KINDS(KIND_DECLARATION)
static const struct session_kind *const kinds[DEBUGGERS] = {SESSION_KINDS(KIND_ADDRESS)};

/* Those of the host's debug files that are for the program or for a library that it has. */
static json_t *fitting_debug_files(const struct session_job *job) {
    const struct strv *offered = &job->asked->debug_files;
    AUTO_STRV struct strv ids = {0};
    VEC_FOREACH(file, job->program.files)
        if ((!job->target || job->held.pid) && file->image.build_id && strv_find(offered, file->image.build_id) >= 0)
            strv_add_unique(&ids, file->image.build_id);
    FOREACH_IN(path, job->target && offered->count ? process_code_files(job->target) : (struct strv){0}) {
        AUTO_IMAGE struct image image = {0};
        image_read(rootfs_open(PATH("/proc/%d/root/", job->target), path, NULL), path, false, &image);
        if (image.build_id && strv_find(offered, image.build_id) >= 0 && ids.count < 200)
            strv_add_unique(&ids, image.build_id);
    }
    return json_texts(&ids);
}

static int announce(struct session_job *job) {
    static const char *const privileges[] = PRIVILEGE_NAMES;
    const struct worker *worker = job->worker;
    const struct image *image = program_image(&job->program);
    AUTO_FREE char *why_root = job->asked->tool && job->asked->tool->needs == TOOL_NEEDS_ROOT
                                   ? xformat("%s needs it, for the GPU's counters", job->asked->tool->name)
                                   : xstrdup(job->asked->unit ? "only root can start a service" : worker->why_root);
    json_t *ready = json_pack(
        "{sIsssososososososbso}", "uid", (json_int_t)geteuid(), "privilege", privileges[worker->privilege],
        "privilege_reason", json_text(worker->privilege == PRIVILEGE_ROOT ? why_root : NULL), "program",
        json_text(job->program_path), "cwd", json_text(job->folder), "interpreter", json_text(image->interpreter),
        "build_id", json_text(image->build_id), "release",
        json_version(job->facts->cuda.server ? job->facts->cuda.server->release : (struct version){0}, 2), "exclusive",
        rules_single_session(job->facts) && description_debugs(job->asked) && !job->link.cpu_only, "checks",
        report_checks(&job->findings));
    json_object_set_new(ready, "cpu_only", json_boolean(job->link.cpu_only));
    json_object_set_new(ready, "pid", json_integer(job->held.pid));
    json_object_set_new(ready, "relaxed", json_texts(&job->relaxed));
    json_object_set_new(ready, "debug_files", fitting_debug_files(job));
    json_set_text(ready, "cpu_only_reason", job->why_cpu_only);
    if (job->facts->container)
        json_object_set_new(ready, "container", report_container(job->facts->container));
    return worker_send(FRAME_REPLY, ready);
}

static void serve(struct session_job *job) {
    struct loop *loop = &job->loop;
    /* While this is held, the quota of single uploads leaves the program's folder alone. */
    AUTO_CLOSE int in_use = folder_lock(FOLDER_OF(job->program_path), LOCK_SH | LOCK_NB);
    announce(job);
    while (!loop->connected && loop_goes_on(loop, NO_DEADLINE))
        continue;
    if (!loop->end_reason)
        job->kind->start(job);
    if (!job->target && job->asked->debugger != DEBUGGER_NONE &&
        (is_interpreter(job->program_path) || !program_image(&job->program)->debug_info))
        children_watch(&job->link);
    while (loop_goes_on(loop, NO_DEADLINE))
        continue;

    bool cut_short = !job->worker->cleanup->ledger.target && job->kind->stop(job);
    AUTO_JSON json_t *end = ending_clear_up(job, cut_short);
    if (job->kind->conclude)
        job->kind->conclude(job, end, cut_short);
    runs_leave(&job->hold);
    if (write_all(AGENT_FD, loop->to_agent.data, loop->to_agent.length) == 0)
        worker_send(FRAME_END, json_incref(end));
}

int job_session(struct worker *worker) {
    static struct session_job job;
    job = (struct session_job){
        .worker = worker, .asked = worker->asked, .kind = kinds[worker->asked->debugger], .target = worker->target};
    link_init(&job.link, &job.loop, worker->cleanup);
    stdio_init(&job.stdio, &job.loop);
    bool admitted = session_admit(&job);
    loop_open(&job.loop, worker);
    if (admitted && held_prepare(&job) && job.kind->prepare(&job))
        serve(&job);
    cleanup_run(worker->cleanup, &job.link.fifos, NULL);
    hidden_scratch_remove(&job.scratch);
    scratch_remove(&job.server_scratch);
    runs_leave(&job.hold);
    if (job.kind->release)
        job.kind->release(&job);
    return 0;
}
