/* Finds the processes of a name, for `attach NAME`. */
#include "base/file.h"
#include "base/text.h"
#include "probe/process.h"
#include "worker/worker.h"

enum { MAX_MATCHES = 100 };

static bool is_named(pid_t pid, const char *name) {
    AUTO_FREE char *short_name = process_name(NULL, pid);
    AUTO_FREE char *path = xformat("/proc/%d/cmdline", pid);
    AUTO_BUFFER struct buffer command = {0};
    /* The kernel's name is cut short, so the first argument counts too. A kernel thread has none. */
    file_read(path, 1 << 16, &command);
    return command.length &&
           (streq(short_name, name) || streq(command.data, name) || streq(basename(command.data), name));
}

int job_processes(struct worker *worker) {
    const char *name = json_get_text(worker->request, "name");
    json_t *matches = json_array();
    AUTO_VEC pid_list pids = process_list(NULL);
    VEC_FOREACH(pid, pids) {
        AUTO_PROCESS struct process process = {0};
        if (json_array_size(matches) < MAX_MATCHES && is_named(*pid, name) && process_read(*pid, &process))
            json_array_append_new(matches, json_pack("{sisI}", "pid", *pid, "uid", (json_int_t)process.identity.uid));
    }
    return worker_send(FRAME_REPLY, json_pack("{so}", "processes", matches));
}
