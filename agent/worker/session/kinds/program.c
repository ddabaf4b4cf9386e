/* A program with no debugger: as it is, under one of NVIDIA's tools, or under the catcher. */

#include <sys/file.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "probe/rootfs.h"
#include "report/report.h"
#include "rules/rules.h"
#include "wire/stdio.h"
#include "worker/crash/autopsy.h"
#include "worker/crash/catcher.h"
#include "worker/session/ending.h"
#include "worker/session/folder.h"
#include "worker/session/gdb.h"
#include "worker/session/tool.h"
#include "worker/trees/label.h"

/* A worker does one job. */
static char *gdb;            /* the catcher's */
static char *report;         /* the core's path, or that of a tool's report without its ending */
static int report_lock = -1; /* on its folder */

/* A program that merely runs says for itself what it lacks on the board, unless it cannot start at all. */
static bool needs(const struct session_job *job, const struct finding *finding) {
    const struct tool *tool = job->asked->tool;
    const char *id = finding->check->id;
    return after_prefix(id, "program.") ||
           (tool && tool->needs == TOOL_DEBUGS && (after_prefix(id, "gpu.") || after_prefix(id, "container.")));
}

/* Each report has a folder of its own in the account's store, so it replaces no file and no other account can read it.
 */
static bool prepare_report(struct session_job *job, const char *ending) {
    const struct worker *worker = job->worker;
    const struct strv *command = &job->launch.command;
    AUTO_FREE char *name = xformat("%.200s%s", basename(command->items[command->count - 1]), ending);
    AUTO_FREE char *top = NULL;
    AUTO_JSON json_t *label = json_pack("{soso}", "report", json_text(name), "program", json_text(name));
    ACTING acting = store_act_as_account(worker);
    int r = store_folder(worker, "trees", &top);
    AUTO_FREE char *folder = xformat("%s/report-%s", top, BRIEF(random_hex(6)));
    label_renew(label, worker->asked->owner);
    report = path_under(folder, name);
    if (r == 0 && (r = folder_make(folder, 0700)) == 0 && (r = report_lock = folder_lock(folder, LOCK_SH)) >= 0)
        r = label_write(folder, label);
    cleanup_hand_over(worker->cleanup, worker, folder);
    if (r < 0)
        store_refuse(report, r);
    return r == 0;
}

/* The files that were written there, reports first. `files fetch` finds the first by the label. */
static json_t *find_results(const struct session_job *job) {
    json_t *results = json_array();
    size_t reports = 0;
    ACTING acting = store_act_as_account(job->worker);
    FOREACH_IN(path, report ? folder_paths(FOLDER_OF(report)) : (struct strv){0}) {
        bool is_report = gdb ? streq(path, report) : tool_report_ending(job->asked->tool, path) != NULL;
        if ((is_report || (!gdb && !streq(basename(path), LABEL_NAME))) && store_size(path))
            json_array_insert_new(results, is_report ? reports++ : json_array_size(results), json_text(path));
    }
    AUTO_JSON json_t *label = reports && !gdb ? label_read(FOLDER_OF(report)) : NULL;
    if (label) {
        json_set_text(label, "report", basename(json_string_value(json_array_get(results, 0))));
        json_object_set(label, "program", json_object_get(label, "report"));
        label_write(FOLDER_OF(report), label);
    }
    return results;
}

static void release_report(struct session_job *job) {
    AUTO_JSON json_t *results = report_lock >= 0 ? find_results(job) : NULL;
    ACTING acting = store_act_as_account(job->worker);
    if (results && !json_array_size(results))
        folder_remove(FOLDER_OF(report));
    closep(&report_lock);
}

static bool prepare_tool(struct session_job *job) {
    return (!job->asked->tool->endings || prepare_report(job, "")) && tool_prepare(job, report ? report : "");
}

static bool prepare_catcher(struct session_job *job) {
    const char *tree = job->asked->tree;
    if (!(gdb = gdb_find(job)) || !prepare_report(job, ".core"))
        return false;
    ACTING acting = store_act_as_account(job->worker);
    VEC_FOREACH(file, job->program.files)
        if (tree && path_below(file->image.path, tree))
            free(autopsy_pin(report, file->image.path, false));
    return true;
}

static bool prepare(struct session_job *job) {
    const struct job_description *asked = job->asked;
    stdio_join(&job->stdio);
    return session_make_folder(job) &&
           session_check_folder(gdb_requests_open(&job->stdio.requests, job->scratch.path)) &&
           (asked->catch ? prepare_catcher(job) : !asked->tool || prepare_tool(job)) &&
           session_describe_launch(job, &(struct launch_files){.joins_session_group = asked->catch});
}

static void start(struct session_job *job) {
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv environment = {0};
    launch_login_environment(job->worker, job->facts, job->scratch.path, &environment);
    self_add_command(&argv);
    if (gdb) {
        gdb_add_environment(job, &environment);
        STRV_ADD_ALL(&argv, CATCHER_COMMAND, BRIEF(self_command()), gdb, job->launch_file, job->alias, report);
    } else {
        STRV_ADD_ALL(&argv, LAUNCH_COMMAND, job->launch_file, job->alias);
    }
    job->stdio.has_host = !job->asked->start;
    int r = stdio_start(&job->stdio, job->asked->input || job->stdio.has_host ? job->asked->input : "/dev/null",
                        (struct spawn){.argv = argv.items, .env = environment.items, .cwd = job->folder, .fds[3] = -1});
    if (r == 0)
        return;
    AUTO_FREE char *message = xformat("jetson-debug: cannot start the program: %s\n", strerror(-r));
    stdio_say(&job->stdio, message, strlen(message));
    job->stdio.exit_code = EXIT_OF_EXEC;
    loop_end(&job->loop, CHILD_EXITED);
}

static json_t *find_causes(const struct session_job *job) {
    AUTO_SCANNER struct sign_scanner scanner = {0};
    signs_scan_failure(&scanner, job->stdio.tail.data, job->stdio.tail.length);
    AUTO_JSON json_t *verdict = report_make(job->facts, &job->findings);
    AUTO_FINDINGS struct findings named = {0};
    if (signs_library(&scanner))
        launch_judge_library(job->worker, job->facts, &job->launch, signs_library(&scanner), &named);
    /* What was found about a script's interpreter says nothing of the programs that it started, and a check that had
     * nothing to judge rules nothing out. Nor do the libraries that a program loads at its start say anything of one
     * that it opens later. */
    json_t *checks = report_checks(&named);
    JSON_FOREACH(check, json_object_get(verdict, "checks"))
        if (!after_prefix(json_get_text(check, "id"), "program.") ||
            !(launch_is_script(&job->launch) || state_from_name(json_get_text(check, "state")) == STATE_SKIP ||
              (named.count && streq(json_get_text(check, "id"), "program.libraries"))))
            json_array_append(checks, check);
    json_object_set_new(verdict, "checks", checks);
    AUTO_JSON json_t *explanation = explanation_make(&scanner, verdict);
    return json_incref(json_object_get(explanation, "causes"));
}

static void describe_end(struct session_job *job, json_t *outcome) {
    json_t *crash = NULL;
    json_t *results = find_results(job);
    const struct tool *tool = job->asked->tool;
    const char *first = json_string_value(json_array_get(results, 0));
    int code = tool ? tool_judge(job, first && tool_report_ending(tool, first), outcome) : job->stdio.exit_code;
    json_object_set_new(outcome, "exit_code", json_integer(code));
    json_object_set_new(outcome, "results", results);
    if (job->stdio.signal)
        json_object_set_new(outcome, "signal", json_integer(job->stdio.signal));
    json_object_set_new(outcome, "causes", code ? find_causes(job) : json_array());
    if (gdb && json_read_file(UNDER(FOLDER_OF(report ? report : "/"), AUTOPSY_NOTE), AUTOPSY_NOTE_LIMIT, &crash) == 0)
        json_object_set_new(outcome, "crash", crash);
}

static void conclude(struct session_job *job, json_t *end, bool cut_short) {
    AUTO_JSON json_t *outcome = json_pack("{si}", "exit_code", job->stdio.exit_code);
    if (job->stdio.exit_code >= 0) {
        describe_end(job, outcome);
        json_object_update(end, outcome);
    }
    release_report(job);
    ending_tell_host(job, end, outcome, cut_short, "program-exited");
}

const struct session_kind program_session = {.needs = needs,
                                             .prepare = prepare,
                                             .start = start,
                                             .stop = ending_stop_program,
                                             .conclude = conclude,
                                             .release = release_report};
