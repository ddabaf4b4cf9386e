/* stack: where each thread of a process is. */
#include <limits.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/client/processes.h"
#include "cli/transfer/debug_files.h"
#include "commands.h"
#include "elf/frames.h"

/* Each debug file stands at its own addresses, so each has a session of libdw. */
struct opened_file {
    const char *path;
    Dwfl *session;
    Dwfl_Module *module;
};
typedef VEC(struct opened_file) opened_files;

static char *links;

static Dwfl_Module *open_file(opened_files *opened, const char *path) {
    static const Dwfl_Callbacks callbacks = {NULL, dwfl_build_id_find_debuginfo, dwfl_offline_section_address, &links};
    VEC_FOREACH(file, *opened)
        if (file->path == path)
            return file->module;
    struct opened_file *file = VEC_ADD(*opened);
    *file = (struct opened_file){path, dwfl_begin(&callbacks)};
    file->module = dwfl_report_elf(file->session, path, path, -1, 0, true);
    dwfl_report_end(file->session, NULL, NULL);
    return file->module;
}

static void apply_symbols(const struct debug_files *files, const json_t *stacks) {
    AUTO_VEC opened_files opened = {0};
    JSON_FOREACH(stack, stacks) {
        json_t *frames = json_array();
        JSON_FOREACH(frame, json_object_get(stack, "frames")) {
            const char *path = json_get_text(files->paths, json_get_text_or(frame, "build_id", ""));
            Dwfl_Module *module = path ? open_file(&opened, path) : NULL;
            if (!module)
                json_array_append(frames, frame);
            else if (!json_get_flag(frame, "inlined"))
                frames_describe(module, strtoull(json_get_text_or(frame, "address", ""), NULL, 16), frame, frames);
        }
        json_object_set_new(stack, "frames", frames);
    }
    VEC_FOREACH(file, opened)
        dwfl_end(file->session);
}

static const char *state_words(const char *state) {
    static const char *const rows[][2] = {{"R", "running"}, {"S", "sleeping"},           {"D", "stuck in the kernel"},
                                          {"T", "stopped"}, {"t", "held by a debugger"}, {"Z", "ended"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        if (streq(state, rows[i][0]))
            return rows[i][1];
    return "idle";
}

/* Takes the line, which has the board's text in it. */
static void print_line(char *line) {
    AUTO_FREE char *safe = printable(line);
    puts(safe);
    free(line);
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
        print_line(
            xformat("Thread%s %s %s", strchr(json_string_value(ids), ',') ? "s" : "", json_string_value(ids), about));
}

static void print_stack(const json_t *stack) {
    const json_t *threads = json_object_get(stack, "threads");
    putchar('\n');
    print_threads(threads);
    JSON_FOREACH(frame, json_object_get(stack, "frames")) {
        const char *file = json_get_text(frame, "file");
        AUTO_FREE char *place = file ? xformat("at %s:%lld", file, json_get_number(frame, "line"))
                                     : xformat("in %s+%s", basename(json_get_text_or(frame, "module", "?")),
                                               json_get_text_or(frame, "address", "?"));
        print_line(xformat("  #%-2zu %s %s%s", frame_index, json_get_text_or(frame, "function", "??"), place,
                           json_get_flag(frame, "inlined") ? " (inlined)" : ""));
    }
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
    if (!answer || debug_files_check(options, &files, &loaded, false) < 0 || !(links = debug_files_link(&files)))
        return -1;
    apply_symbols(&files, json_object_get(answer, "stacks"));
    if (options->json) {
        json_print(answer);
        return 0;
    }
    print_line(xformat("Process %lld, %s", json_get_number(answer, "pid"), json_get_text_or(answer, "program", "?")));
    JSON_FOREACH(stack, json_object_get(answer, "stacks"))
        print_stack(stack);
    return 0;
}
