/* A program with no debugger: as it is, under one of NVIDIA's tools, or under the catcher. */

#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "probe/tree.h"
#include "report/report.h"
#include "rules/rules.h"
#include "session.h"
#include "wire/stdio.h"
#include "worker/catcher.h"
#include "worker/target/launch.h"
#include "worker/trees/label.h"

/* Each report has a folder of its own in the account's store, so it replaces no file and no other account can read it.
 */
static bool prepare_report(struct session_job *job, const char *ending) {
    const struct worker *worker = job->worker;
    const json_t *script = json_object_get(worker->request, "script");
    const char *program = json_string_value(json_array_get(script, json_array_size(script) - 1));
    AUTO_FREE char *name = xformat("%.200s%s", basename(program ? program : job->program_path), ending);
    AUTO_FREE char *id = random_hex(6);
    AUTO_FREE char *top = NULL;
    AUTO_JSON json_t *label = json_pack("{soso}", "report", json_text(name), "program", json_text(name));
    ACTING acting = store_act_as_account(worker);
    int r = store_folder(worker, "trees", &top);
    AUTO_FREE char *folder = xformat("%s/report-%s", top, id);
    label_renew(label, json_get_text(worker->request, "owner"));
    job->report = path_under(folder, name);
    if (r == 0 && (r = folder_make(folder, 0700)) == 0 && (r = job->report_lock = folder_lock(folder, LOCK_SH)) >= 0)
        r = label_write(folder, label);
    remains_hand_over(worker->remains, worker, folder);
    if (r < 0)
        store_refuse(job->report, r);
    return r == 0;
}

void exec_release_report(struct session_job *job) {
    if (job->report_lock < 0)
        return;
    AUTO_FREE char *folder = path_folder(job->report);
    ACTING acting = store_act_as_account(job->worker);
    /* A tool may leave its data under another name. */
    if (access(job->report, F_OK) < 0 && (job->gdb || !store_content_size(folder)))
        folder_remove(folder);
    closep(&job->report_lock);
}

static bool prepare_tool(struct session_job *job) {
    const struct tool *tool = job->tool;
    const char *path = job->facts->tools[tool - tools];
    AUTO_FREE char *advice = rules_tool_advice(job->facts, tool);
    AUTO_FREE char *real = NULL;
    if (!path || tree_locate(job->worker->tree, path, &real) < 0)
        return REFUSED("not-ready", NULL, "The %s has no tool for %s. There: %s",
                       job->facts->container ? "image" : "board", tool->name, advice);
    if (tool->ending && !prepare_report(job, tool->ending))
        return false;
    AUTO_FREE char *stem =
        tool->ending ? xstrndup(job->report, strlen(job->report) - strlen(tool->ending)) : xstrdup("");
    /* The profilers expand a % in their report's name. */
    AUTO_FREE char *escaped = SWAPPED(stem, "%", "%%");
    AUTO_STRV struct strv command = strv_of(tool->arguments, "|");
    STRV_FOREACH(word, command)
        replace(word, SWAPPED(*word, "%", escaped));
    strv_insert_first(&command, real);
    json_get_texts(job->worker->request, "tool_args", &command);
    json_object_set_new(job->worker->request, "tool_command", json_texts(&command));
    job->stdio.refusals = tool->refusals;
    return true;
}

bool exec_prepare(struct session_job *job) {
    if (!json_get_flag(job->worker->request, "catch"))
        return !job->tool || prepare_tool(job);
    if (!board_gdb_find(job) || !prepare_report(job, ".core"))
        return false;
    const char *tree = json_get_text(job->worker->request, "tree");
    ACTING acting = store_act_as_account(job->worker);
    VEC_FOREACH(file, job->program.files)
        if (tree && path_below(file->image.path, tree))
            free(catcher_pin(job->report, file->image.path, false));
    return true;
}

void exec_start(struct session_job *job) {
    const json_t *request = job->worker->request;
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv environment = {0};
    AUTO_FREE char *self = self_command();
    launch_login_environment(job->worker, job->facts, job->scratch.path, &environment);
    self_add_command(&argv);
    if (job->gdb) {
        board_gdb_environment(job, &environment);
        STRV_ADD_ALL(&argv, CATCHER_COMMAND, self, job->gdb, job->description, job->alias, job->report);
    } else {
        STRV_ADD_ALL(&argv, LAUNCH_COMMAND, job->description, job->alias);
    }
    job->stdio.has_host = !json_get_flag(request, "start");
    int r =
        stdio_start(&job->stdio, request, json_get_text_or(request, "stdin", job->stdio.has_host ? NULL : "/dev/null"),
                    (struct spawn){.argv = argv.items, .env = environment.items, .cwd = job->folder, .fds[3] = -1});
    job->worker->remains->child = job->stdio.child;
    if (r == 0)
        return;
    AUTO_FREE char *message = xformat("jetson-debug: cannot start the program: %s\n", strerror(-r));
    stdio_say(&job->stdio, message, strlen(message));
    job->stdio.exit_code = EXIT_OF_EXEC;
    job->stream.end_reason = CHILD_EXITED;
}

/* Nuisances and harmless lines are no reason for a failure. */
static json_t *find_causes(const struct session_job *job) {
    AUTO_SCANNER struct sign_scanner scanner = {0};
    signs_scan(&scanner, job->stdio.tail.data, job->stdio.tail.length);
    signs_scan(&scanner, NULL, 0);
    VEC_FOREACH(pattern, scanner.patterns)
        if (pattern->sign->harmless || pattern->sign->rank == SIGN_WEAK)
            pattern->count = 0;
    AUTO_JSON json_t *report = report_make(job->facts, &job->findings);
    /* What was found about a script's interpreter says nothing of the programs that it started. */
    json_t *checks = json_array();
    JSON_FOREACH(check, json_object_get(report, "checks"))
        if (!after_prefix(json_get_text(check, "id"), "program.") ||
            !json_array_size(json_object_get(job->worker->request, "script")))
            json_array_append(checks, check);
    json_object_set_new(report, "checks", checks);
    AUTO_JSON json_t *explanation = explanation_make(&scanner, report);
    return json_incref(json_object_get(explanation, "causes"));
}

void exec_describe_end(struct session_job *job, json_t *outcome) {
    AUTO_FREE char *folder = path_folder(job->report ? job->report : "/");
    AUTO_FREE char *note = path_under(folder, CATCHER_NOTE);
    json_t *crash = NULL;
    json_t *results = json_array();
    int code = job->stdio.exit_code;
    if (job->stdio.refused && code == 0) {
        AUTO_FREE char *detail = xformat("%s did not do its work, though it exited 0", job->tool->name);
        json_set_text(outcome, "detail", detail);
        json_object_set_new(outcome, "exit_code", json_integer(code = EXIT_OF_EXEC));
    }
    if (job->report && access(job->report, F_OK) == 0)
        json_array_append_new(results, json_text(job->report));
    json_object_set_new(outcome, "results", results);
    if (job->stdio.signal)
        json_object_set_new(outcome, "signal", json_integer(job->stdio.signal));
    json_object_set_new(outcome, "causes", code ? find_causes(job) : json_array());
    if (job->gdb && json_read_file(note, CATCHER_NOTE_LIMIT, &crash) == 0)
        json_object_set_new(outcome, "crash", crash);
}
