/* stack: where each thread of a process is. */
#include <limits.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/client/processes.h"
#include "cli/crash/backtrace.h"
#include "commands.h"

static const char *state_words(const char *state) {
    static const char *const rows[][2] = {{"R", "running"}, {"S", "sleeping"},           {"D", "stuck in the kernel"},
                                          {"T", "stopped"}, {"t", "held by a debugger"}, {"Z", "ended"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        if (streq(state, rows[i][0]))
            return rows[i][1];
    return "idle";
}

/* Those that differ only in their ids share a line. */
static void print_threads(const json_t *threads) {
    AUTO_JSON json_t *groups = json_object();
    JSON_FOREACH(thread, threads) {
        const char *wchan = json_get_text(thread, "wchan");
        AUTO_FREE char *about =
            xformat("(%s): %s%s%s", json_get_text_or(thread, "name", "?"), state_words(json_get_text(thread, "state")),
                    wchan ? ", in " : "", wchan ? wchan : "");
        const char *before = json_get_text(groups, about);
        AUTO_FREE char *ids =
            xformat("%s%s%lld", before ? before : "", before ? ", " : "", json_get_number(thread, "id"));
        json_set_text(groups, about, ids);
    }
    JSON_MEMBERS(about, ids, groups)
        console_line("Thread%s %s %s", strchr(json_string_value(ids), ',') ? "s" : "", json_string_value(ids), about);
}

static void print_stack(const json_t *stack) {
    const json_t *threads = json_object_get(stack, "threads");
    putchar('\n');
    print_threads(threads);
    backtrace_print(json_object_get(stack, "frames"), SIZE_MAX);
    if (json_get_flag(stack, "cut"))
        puts("  (more frames follow)");
    if (!json_get_flag(json_array_get(threads, 0), "stopped"))
        puts("  (it could not be stopped, so its callers may be missing)");
}

int command_stack(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    CLEANUP(debug_files_free) struct debug_files files = {0};
    AUTO_STRV struct strv loaded = {0};
    const char *target = options->operands.items[0];
    uint64_t pid = 0;
    if (debug_files_find(options, &files) < 0 || client_open(&client, options) < 0 ||
        (!parse_number(target, INT_MAX, &pid) && processes_find(&client, target, &pid) < 0))
        return -1;
    AUTO_JSON json_t *query = json_pack("{sI}", "pid", (json_int_t)pid);
    AUTO_JSON json_t *answer = client_call(
        &client, &(struct call){.method = "POST", .path = "/stacks", .json = query, .seconds = PATIENT_SECONDS});
    json_get_texts(answer, "build_ids", &loaded);
    if (!answer || debug_files_check(options, &files, &loaded, false) < 0 ||
        backtrace_apply_symbols(&files, json_object_get(answer, "stacks")) < 0)
        return -1;
    if (options->json) {
        json_print(answer);
        return 0;
    }
    console_line("Process %lld, %s", json_get_number(answer, "pid"), json_get_text_or(answer, "program", "?"));
    JSON_FOREACH(stack, json_object_get(answer, "stacks"))
        print_stack(stack);
    return 0;
}
