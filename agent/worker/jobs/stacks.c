/* The backtraces of a process that runs on. */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/image.h"
#include "probe/process.h"
#include "probe/rootfs.h"
#include "worker/stack/unwind.h"
#include "worker/worker.h"

enum { REPLY_LIMIT = 900 * 1000 };

static json_t *describe_thread(const struct worker *worker, const struct thread_copy *thread) {
    return json_pack("{sisoss#sosb}", "id", worker->asked->container ? thread->own_id : thread->id, "name",
                     json_text(thread->name), "state", &thread->state, 1, "wchan", json_text(thread->wchan), "stopped",
                     thread->known == KNOWN_ALL);
}

static int by_id(const void *one, const void *other) {
    return ((const struct thread_copy *)one)->id - ((const struct thread_copy *)other)->id;
}

/* Threads that are at the same addresses share one. */
static json_t *describe_stacks(const struct worker *worker, struct snapshot *snapshot, struct unwinder *unwinder) {
    AUTO_JSON json_t *known = json_object();
    json_t *stacks = json_array();
    qsort(snapshot->threads.items, snapshot->threads.count, sizeof(struct thread_copy), by_id);
    VEC_FOREACH(thread, snapshot->threads) {
        struct backtrace backtrace = {0};
        unwinder_trace(unwinder, thread, &backtrace);
        AUTO_FREE char *key = hex_encode(backtrace.addresses, backtrace.count * sizeof *backtrace.addresses);
        if (!json_object_get(known, key)) {
            json_object_set_new(known, key,
                                json_pack("{s[]sosb}", "threads", "frames", unwinder_describe(unwinder, &backtrace),
                                          "cut", backtrace.count == MAX_FRAMES));
            json_array_append(stacks, json_object_get(known, key));
        }
        json_array_append_new(json_object_get(json_object_get(known, key), "threads"), describe_thread(worker, thread));
    }
    return stacks;
}

static void cut_to_fit(json_t *stacks) {
    for (size_t most = MAX_FRAMES; most && json_dumpb(stacks, NULL, 0, JSON_COMPACT) > REPLY_LIMIT; most /= 2)
        JSON_FOREACH(stack, stacks)
            while (json_array_remove(json_object_get(stack, "frames"), most) == 0)
                json_object_set_new(stack, "cut", json_true());
}

static int add_build_id(Dwfl_Module *module, UNUSED void **context, const char *name, UNUSED Dwarf_Addr base,
                        void *ids) {
    AUTO_FREE char *id = *name == '/' ? module_build_id(module) : NULL;
    if (id)
        strv_add_unique(ids, id);
    return DWARF_CB_OK;
}

/* Reading a process's memory takes the same permission as tracing it. The address is none of its. */
static bool may_trace(pid_t pid) {
    char byte = 0;
    return process_vm_readv(pid, &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0) >= 0 || errno != EPERM;
}

int job_stack(struct worker *worker) {
    static struct snapshot snapshot;
    static struct unwinder unwinder;
    pid_t pid = snapshot.pid = worker->target;
    AUTO_PROCESS struct process process = {0};
    AUTO_IMAGE struct image image = {0};
    if (!process_read(pid, &process) || process.leader != pid || process.state == 'Z')
        return worker_refuse("not-found", NULL, "There is no process %d. 'jetson-debug ps' lists them",
                             worker->asked->pid);
    if (!may_trace(pid) && worker->why_root && worker->privilege < PRIVILEGE_ROOT)
        return worker_refuse("root-not-allowed", NULL,
                             "This needs root (%s), and the token does not allow it. Pair with --allow-root",
                             worker->why_root);
    AUTO_FREE char *program = path_of_symlink(PATH("/proc/%d/exe", pid));
    image_read(file_open(PATH("/proc/%d/exe", pid), NULL), "program", false, &image);
    const char *fault = !may_trace(pid) ? "the kernel does not let it be traced. 'jetson-debug status' may say why"
                        : !program      ? "it is a thread of the kernel"
                        : !image.wide   ? "it is not a 64-bit program"
                                        : unwinder_open(&unwinder, &snapshot);
    if (fault)
        return worker_refuse("not-ready", NULL, "Cannot read the stacks of process %d: %s", worker->asked->pid, fault);
    snapshot_take(&snapshot);
    /* The process's own files say how to unwind it, and they may be anything. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || !capabilities_set(0, 0, 0))
        return worker_refuse("worker-failed", NULL, "Cannot give up the job's rights: %s", strerror(errno));
    json_t *stacks = describe_stacks(worker, &snapshot, &unwinder);
    AUTO_STRV struct strv ids = strv_of(image.build_id, " ");
    dwfl_getmodules(unwinder.session, add_build_id, &ids, 0);
    cut_to_fit(stacks);
    return worker_send(FRAME_REPLY,
                       json_pack("{sisosIsoso}", "pid", worker->asked->pid, "program", json_text(program), "stopped_us",
                                 (json_int_t)snapshot.stopped_us, "build_ids", json_texts(&ids), "stacks", stacks));
}
