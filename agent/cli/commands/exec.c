/* exec: a program on the board as if it ran here. */

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/crash/core_files.h"
#include "cli/session/detached.h"
#include "cli/session/on_board.h"
#include "cli/transfer/reports.h"
#include "commands.h"
#include "probe/tools.h"
#include "wire/schema.h"

enum { FIRST_WAIT_MS = 50, LONGEST_WAIT_MS = 1000 };

static int try_to_start(struct host_session *session, struct host_stdio *stdio) {
    const struct options *options = session->options;
    AUTO_JSON json_t *request = host_session_prepare(session, false);
    if (!request)
        return -1;
    json_set_text(request, "debugger", "none");
    if (options->tool) {
        json_set_text(request, "tool", options->tool);
        json_object_set_new(request, "tool_args", json_texts(&options->tool_args));
    }
    json_object_set_new(request, "catch", json_boolean(options->catch));
    if (options->detach) {
        json_object_set_new(request, "detach", json_true());
        return host_session_start(session, &session->client, request, NULL, NULL);
    }
    json_object_set_new(request, "hold", json_boolean(options->fetch.count || options->tool || options->catch));
    terminal_describe(&stdio->terminal, stdio->takes_input, false, request);
    return host_session_start(session, &session->client, request, NULL, &stdio->tunnel);
}

/* Where a limit allows fewer runs at once than are asked for, the rest wait their turn. */
static int start(struct host_session *session, struct host_stdio *stdio) {
    session->client.can_wait = true;
    for (int64_t pause = FIRST_WAIT_MS; try_to_start(session, stdio) < 0;
         pause += pause < LONGEST_WAIT_MS ? pause / 2 : 0) {
        if (!session->client.must_wait)
            return -1;
        AUTO_FREE char *why =
            pause == FIRST_WAIT_MS && isatty(STDERR_FILENO) ? client_refusal(&session->client, "detail") : NULL;
        if (why)
            log_info("waiting for another session on %s to end: %s", session->client.board.name, why);
        loop_await(-1, now_ms() + pause + getpid() % pause);
    }
    return 0;
}

/* As a shell would. It says nothing of the signals that people send, and nothing where a script reads the output. */
static void tell_death(const struct options *options, const json_t *outcome) {
    int number = (int)json_get_number(outcome, "signal");
    const char *name = crash_signal_name(number);
    if (!isatty(STDERR_FILENO) || json_get_text(outcome, "reason"))
        return;
    if (name)
        log_error("the program died of %s (%s)%s", name, strsignal(number),
                  options->tool || options->catch ? "" : ". With --catch you get its backtrace and a core");
    else if (number == SIGKILL)
        log_error("the program died of SIGKILL, which is also how the kernel ends one when memory runs out");
}

static void tell_cause(const json_t *outcome) {
    const json_t *cause = json_array_get(json_object_get(outcome, "causes"), 0);
    AUTO_BUFFER struct buffer details = {0};
    if (json_get_text(outcome, "detail"))
        log_error("%s", json_get_text(outcome, "detail"));
    if (!cause)
        return;
    bool ruled_out = state_from_name(json_get_text(cause, "state")) <= STATE_PASS;
    log_error(
        "%s (%s)%s", json_get_text_or(cause, "summary", "?"), json_get_text_or(cause, "check", "?"),
        ruled_out
            ? ". That is the usual cause, but its check passes; 'jetson-debug status --prove' tries the board for real"
            : "");
    if (!ruled_out)
        text_add_details(cause, console_style(stderr, false), &details);
    fputs(buffer_text(&details), stderr);
}

/* The name here is ours, so the board has no say in where it lands. Null for a file that is no report. */
static char *name_for(const struct options *options, const char *path, size_t place) {
    const char *ending = options->catch ? ".core" : tool_report_ending(tool_named(options->tool), path);
    const char *program = basename(options->operands.items[0]);
    return !ending || path[0] != '/' ? NULL
           : place                   ? xformat("%s.%zu%s", program, place + 1, ending)
                                     : xformat("%s%s", program, ending);
}

static int fetch_reports(struct host_session *session, const json_t *outcome) {
    const struct options *options = session->options;
    const char *path = NULL;
    bool all_came = true;
    JSON_FOREACH(result, options->catch || options->tool ? json_object_get(outcome, "results") : NULL) {
        path = json_is_string(result) ? json_string_value(result) : "";
        AUTO_FREE char *name = name_for(options, path, result_index);
        int r = !name            ? 0
                : options->catch ? core_fetch(&session->sysroot, path, json_object_get(outcome, "crash"),
                                              json_get_text(session->document, "release"), name)
                                 : report_fetch(&session->client, path, name, false);
        if (r < 0)
            return fail("it stays on the board. 'jetson-debug files fetch %s' tries again",
                        QUOTED(result_index ? path : name));
        if (!name)
            log_info("%s also wrote a file that stays on the board. Get it with: jetson-debug files fetch %s",
                     options->tool, QUOTED(path));
        else if (!options->catch)
            log_info("the report is %s%s", QUOTED(name),
                     has_suffix(name, ".qdstrm")
                         ? ". The board has no importer for it; use File, Import in Nsight Systems"
                         : "");
        all_came &= name != NULL;
    }
    if (path && all_came)
        report_release(&session->client, path);
    return 0;
}

static int follow(struct host_session *session, struct host_stdio *stdio, bool *is_whole) {
    int code = on_board_carry(session, stdio);
    int missed =
        stdio->resumes && !stdio->outcome ? 0 : fetch_reports(session, stdio->outcome) | host_session_fetch(session);
    tell_death(session->options, stdio->outcome);
    tell_cause(stdio->outcome);
    on_board_leave(session, stdio);
    *is_whole = missed >= 0 && stdio->outcome && !stdio->failed;
    return missed && code == 0 ? -1 : code;
}

int command_exec(const struct options *options) {
    AUTO_SESSION struct host_session session = {0};
    AUTO_HOST_STDIO struct host_stdio stdio = {.takes_input = !options->input};
    if (options->tool ? !tool_named(options->tool) : options->tool_args.count)
        return fail("--tool takes %s%s", TOOL_NAMES, options->tool ? "" : ", and --tool-arg needs it");
    if (options->tool && options->catch)
        return fail("give --tool or --catch, not both: the GPU takes one tool at a time");
    if (host_session_open(&session, options, false) < 0 || start(&session, &stdio) < 0)
        return -1;
    if (!options->detach)
        return follow(&session, &stdio, &(bool){false});
    if (detached_start(&session) < 0)
        return -1;
    puts(session.id);
    if (isatty(STDERR_FILENO))
        log_info("the job runs on by itself. Get its output and results with: jetson-debug resume %s", session.id);
    return 0;
}

/* With no note, nothing says where the results belong. */
int command_resume(const struct options *typed) {
    const char *id = typed->operands.items[0];
    AUTO_JSON json_t *note = NULL;
    CLEANUP(options_free) struct options options = {.allowed = "", .board = typed->board};
    AUTO_SESSION struct host_session session = {0};
    AUTO_HOST_STDIO struct host_stdio stdio = {.resumes = true};
    AUTO_JSON json_t *request = json_pack("{soss}", "resume", json_text(id), "debugger", "none");
    bool is_whole = false;
    if (!schema_is_id(id))
        return fail("'%s' is not a job's id; 'jetson-debug sessions' lists them", id);
    if (detached_recall(id, &note, &options) < 0 || host_session_open(&session, &options, false) < 0)
        return -1;
    /* The output lies on the board itself. */
    session.client.container = NULL;
    if (host_session_start(&session, &session.client, request, NULL, &stdio.tunnel) < 0)
        return -1;
    session.client.container = options.container;
    session.upload.tree = tree_make(&options);
    json_object_set(session.document, "release", json_object_get(note, "release"));
    detached_restore(note, &session.results);
    int code = follow(&session, &stdio, &is_whole);
    JSON_FOREACH(result, note ? NULL : json_object_get(stdio.outcome, "results"))
        log_info("another host has started this job, so %s stays on the board",
                 json_is_string(result) ? json_string_value(result) : "?");
    if (is_whole && note)
        detached_forget(&session.client, id);
    else if (!stdio.outcome)
        log_info("the job is not ended by this. Come back to it with: jetson-debug resume %s", id);
    return code;
}
