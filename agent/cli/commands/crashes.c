/* crashes: what has died on the board, and the story of one death. */
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/crash/backtrace.h"
#include "cli/crash/core_files.h"
#include "commands.h"
#include "wire/schema.h"

/* So that a story fits a screen. --json has the rest. */
enum { FRAMES_SHOWN = 16, LINES_SHOWN = 10 };

static char *place_of(const json_t *crash) {
    const char *container = json_get_text(crash, "container");
    return container ? xformat("container %s", container) : xstrdup(json_get_text(crash, "unit"));
}

static void print_list(const json_t *list, const char *board) {
    AUTO_JSON json_t *rows = json_pack("[[sssssss]]", "ID", "TIME", "COUNT", "CAUSE", "PROGRAM", "IN", "WHAT HAPPENED");
    JSON_FOREACH(crash, json_object_get(list, "crashes")) {
        AUTO_FREE char *place = place_of(crash);
        const char *program = json_get_text(crash, "program");
        json_array_append_new(rows,
                              json_pack("[s?s?ss?oos?]", json_get_text(crash, "id"), json_get_text(crash, "time"),
                                        PATH("%lld", json_get_number(crash, "count")), json_get_text(crash, "cause"),
                                        json_text(program ? basename(program) : NULL), json_text(place),
                                        json_get_text(crash, "summary")));
    }
    if (json_array_size(rows) > 1)
        console_table(stdout, rows);
    else
        printf("The journal of %s has no such crash. 'jetson-debug status' says whether one would be kept.\n", board);
    if (json_get_text(list, "whole_since"))
        console_line(
            "There are too many to list, so some from before %s are left out. --unit and --container search further.",
            json_get_text(list, "whole_since"));
    if (!json_get_flag(list, "all_accounts"))
        puts("Crashes of other accounts, and GPU faults of no known process, take 'jetson-debug pair --allow-root'.");
}

static void print_texts(const char *heading, const json_t *texts, size_t last) {
    if (json_array_size(texts) && heading)
        printf("\n%s\n", heading);
    JSON_FOREACH(text, texts)
        if (json_is_string(text) && json_array_size(texts) - text_index <= last)
            console_line("  %s", json_string_value(text));
}

static void print_fault(const json_t *story) {
    const json_t *fault = json_object_get(story, "gpu");
    bool is_fault = streq(json_get_text(story, "cause"), "gpu-fault");
    if (!json_is_object(fault))
        return;
    putchar('\n');
    console_line("%s%s.", is_fault ? "" : "Just before: ", json_get_text_or(fault, "summary", "?"));
    print_texts(NULL, json_object_get(fault, "words"), LINES_SHOWN);
    puts(json_get_flag(fault, "proven") ? "  That does not end a process, but its CUDA calls fail from then on."
                                        : "  The kernel's log does not prove whose work that was.");
}

static void print_story(const json_t *story) {
    const json_t *cause = json_array_get(json_object_get(story, "causes"), 0);
    AUTO_FREE char *place = place_of(story);
    AUTO_BUFFER struct buffer text = {0};
    console_line("%s  %s: %s", json_get_text_or(story, "time", "?"), json_get_text_or(story, "cause", "?"),
                 json_get_text_or(story, "summary", "?"));
    text_add_safely(&text, "  ", json_get_text(story, "program"), "");
    if (json_get_number(story, "pid"))
        buffer_format(&text, "  pid %lld", json_get_number(story, "pid"));
    text_add_safely(&text, "  user ", json_get_text(story, "user"), "");
    text_add_safely(&text, "  in ", place, "");
    if (text.length)
        puts(text.data);
    print_texts("Note:", json_object_get(story, "notes"), LINES_SHOWN);
    if (json_array_size(json_object_get(story, "frames")))
        puts("\nBacktrace:");
    backtrace_print(json_object_get(story, "frames"), FRAMES_SHOWN);
    print_texts("Its last lines:", json_object_get(story, "log"), LINES_SHOWN);
    print_fault(story);
    buffer_clear(&text);
    text_add_safely(&text, "\nLikely cause: ", json_get_text(cause, "summary"), "");
    text_add_safely(&text, " (", json_get_text(cause, "check"), ")\n");
    text_add_details(cause, console_style(stdout, false), &text);
    if (json_get_text(story, "core"))
        text_add_safely(&text, "\nOpen its core with: jetson-debug core ", json_get_text(story, "id"), "\n");
    fputs(buffer_text(&text), stdout);
}

static int tell_story(const struct options *options, struct client *client) {
    CLEANUP(debug_files_free) struct debug_files files = {0};
    AUTO_STRV struct strv loaded = {0};
    if (options->unit || options->container)
        return fail("--unit and --container choose from the list, and do not go with an id");
    AUTO_JSON json_t *story =
        debug_files_find(options, &files) < 0 ? NULL : crash_ask(client, options->operands.items[0]);
    AUTO_JSON json_t *stacks = json_pack("[O]", story);
    JSON_FOREACH(file, json_object_get(story, "files"))
        if (json_get_text(file, "build_id"))
            strv_add(&loaded, json_get_text(file, "build_id"));
    if (!story || backtrace_apply_symbols(&files, stacks) < 0)
        return -1;
    /* The rest of the story holds with any symbols. */
    debug_files_check_crash(options, &files, &loaded);
    (options->json ? json_print : print_story)(story);
    return 0;
}

int command_crashes(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    if (client_open(&client, options) < 0)
        return -1;
    if (options->operands.count)
        return tell_story(options, &client);
    if (options->symbols.count)
        return fail("--symbols is for one crash. Give its id too");
    AUTO_FREE char *unit = options->unit ? curl_easy_escape(NULL, options->unit, 0) : NULL;
    AUTO_FREE char *path = unit ? xformat("/crashes?unit=%s", unit) : xstrdup("/crashes");
    AUTO_JSON json_t *list = client_call(&client, &(struct call){.path = path, .seconds = PATIENT_SECONDS});
    if (list && options->json)
        json_print(list);
    else if (list)
        print_list(list, client.board.name);
    return list ? 0 : -1;
}
