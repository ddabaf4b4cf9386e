/* The processes that the token could attach to; or, for `attach NAME`, all that go by a name. */

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/unit.h"
#include "rules/access.h"
#include "worker/attach/driver.h"
#include "worker/worker.h"

enum { MAX_LISTED = 2000, COMMAND_LIMIT = 200 };

/* In a container, by its own pid and its own name for the user. */
static json_t *describe(pid_t init, pid_t pid, const struct process *process, const struct strv *command,
                        const char *unit) {
    AUTO_ACCOUNT struct account owner = {0};
    AUTO_FREE char *line = strv_join(command, " ");
    AUTO_FREE char *start = xstrndup(line, min_size(strlen(line), COMMAND_LIMIT));
    if (!init || access("/proc/self/ns/user", F_OK) < 0 || process_shares(init, getpid(), "ns/user"))
        account_find(init ? PATH("/proc/%d/root", init) : NULL, NULL, process->identity.uid, &owner);
    return json_pack("{sisIsosososb}", "pid", init ? process->own_pid : pid, "uid", (json_int_t)process->identity.uid,
                     "user", json_text(owner.name), "command", json_text(start), "unit", json_text(unit), "cuda",
                     driver_is_loaded(pid));
}

static bool has_pid(const json_t *rows, pid_t pid) {
    JSON_FOREACH(row, rows)
        if (json_get_number(row, "pid") == pid)
            return true;
    return false;
}

/* Of several that are all the named service's, its main one is meant. Failing systemd's word, that is the ancestor of
 * all. */
static void keep_main_process(json_t *rows, const char *name, const char *service) {
    const char *unit = json_get_text(json_array_get(rows, 0), "unit");
    AUTO_JSON json_t *eldest = json_array();
    AUTO_JSON json_t *told = json_array();
    if (json_array_size(rows) < 2 || !(streq(unit, name) || streq(unit, service)))
        return;
    pid_t main_pid = unit_ask((pid_t)json_get_number(json_array_get(rows, 0), "pid")).main;
    JSON_FOREACH(row, rows) {
        AUTO_PROCESS struct process process = {0};
        pid_t pid = (pid_t)json_get_number(row, "pid");
        if (!streq(json_get_text(row, "unit"), unit))
            return;
        if (pid == main_pid)
            json_array_append(told, row);
        if (process_read(pid, &process) && !has_pid(rows, process.parent))
            json_array_append(eldest, row);
    }
    if (json_array_size(main_pid ? told : eldest) == 1 && json_array_clear(rows) == 0)
        json_array_extend(rows, main_pid ? told : eldest);
}

int job_processes(struct worker *worker) {
    const char *name = worker->asked->name;
    AUTO_FREE char *service = name ? xformat("%s.service", name) : NULL;
    AUTO_JSON json_t *listed = json_array();
    AUTO_JSON json_t *of_unit = json_array();
    AUTO_VEC pid_list pids = process_list(NULL);
    AUTO_IDENTITY struct identity self =
        worker->privilege == PRIVILEGE_ROOT ? (struct identity){0} : identity_of_self();
    pid_t init = worker->grant->init; /* of the container that was named */
    int yama = yama_scope(worker->rootfs);
    VEC_FOREACH(pid, pids) {
        if (init && !process_is_with(init, *pid))
            continue;
        AUTO_PROCESS struct process process = {0};
        AUTO_STRV struct strv command = process_command(*pid);
        AUTO_FREE char *unit = unit_of(*pid);
        if (!command.count || !process_read(*pid, &process) || *pid == getpid() || *pid == getppid())
            continue;
        json_t *list = name ? (process_is_named(*pid, &command, name)      ? listed
                               : streq(unit, name) || streq(unit, service) ? of_unit
                                                                           : NULL)
                            : (yama < 3 && !attach_obstacle(&process, &self, yama) ? listed : NULL);
        if (list && json_array_size(list) < MAX_LISTED)
            json_array_append_new(list, describe(init, *pid, &process, &command, unit));
    }
    json_t *found = json_array_size(listed) ? listed : of_unit;
    if (name && !init)
        keep_main_process(found, name, service);
    const char *left_out = name        ? NULL
                           : yama >= 3 ? "Yama forbids all attaching until the next boot"
                           : worker->privilege == PRIVILEGE_ROOT
                               ? NULL
                               : "Those of other accounts, and any under Yama, take 'jetson-debug pair --allow-root'";
    return worker_send(FRAME_REPLY,
                       json_pack("{sOsoso}", "processes", found, "left_out", json_text(left_out), "unit",
                                 name && !init && !json_array_size(found) ? unit_describe(name) : json_null()));
}
