#include "host_session.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/client/processes.h"
#include "cli/transfer/needs.h"
#include "elf/image.h"
#include "probe/process.h"
#include "wire/schema.h"
#include "wire/stdio.h"

enum { PROBE_SECONDS = 4, LINK_SECONDS = 30, IDLE_MS = 5 };

int host_session_open(struct host_session *session, const struct options *options, bool attaches) {
    const char *privilege = options->privilege;
    session->options = options;
    session->attaches = attaches;
    if (privilege && !streq(privilege, "auto") && !streq(privilege, "user") && !streq(privilege, "root"))
        return fail("--privilege takes auto, user or root");
    if (debug_files_find(options, &session->debug_files) < 0 || client_open(&session->client, options) < 0 ||
        sysroot_open(&session->sysroot, &session->client, options->container) < 0)
        return -1;
    session->sysroot.upload = &session->upload;
    session->id = random_hex(ID_LENGTH / 2);
    session->lifeline = (struct lifeline){session->client.board.name, session->id};
    /* Its start then overlaps with a wait for the board. */
    watch_time(&session->lifeline.idle, IDLE_MS, lifeline_guard, &session->lifeline);
    session->is_over = true;
    return 0;
}

static int add_variable(json_t *environment, const char *setting) {
    AUTO_FREE char *name = xstrndup(setting, strcspn(setting, "="));
    const char *value = setting[strlen(name)] ? setting + strlen(name) + 1 : getenv(name);
    if (!*name || !value || !is_utf8(setting) || !is_utf8(value))
        return fail("--env %s: give NAME=VALUE in UTF-8, or the name of a variable that is set here", setting);
    /* The libraries that were sent stay on the path. */
    const char *sent = streq(name, "LD_LIBRARY_PATH") ? json_get_text(environment, name) : NULL;
    AUTO_FREE char *both = sent ? xformat("%s:%s", sent, value) : NULL;
    json_set_text(environment, name, both ? both : value);
    return 0;
}

static int send_files(struct host_session *session, const char *program, bool sends_symbols) {
    if (!session->upload.options && upload_prepare(&session->upload, session->options, program, true) < 0)
        return -1;
    session->upload.tree.pid = session->sysroot.pid;
    session->upload.takes_debug_files = sends_symbols;
    int r = upload_send(&session->upload, &session->client);
    if (options_allow(session->options->allowed, "symbols"))
        debug_files_add_beside(&session->debug_files, &session->upload.code);
    return r;
}

static int describe_launch(struct host_session *session, bool sends_symbols, json_t *request) {
    const struct options *options = session->options;
    AUTO_STRV struct strv arguments = {0};
    STRV_FOREACH(operand, options->operands)
        if (!is_utf8(*operand))
            return fail("'%s' is not UTF-8, which the board's API needs", *operand);
    results_prepare(&session->results, options);
    if (send_files(session, options->operands.items[0], sends_symbols) < 0)
        return -1;
    upload_describe(&session->upload, request);
    for (size_t i = 1; i < options->operands.count; i++)
        strv_take(&arguments, upload_translate(&session->upload, options->operands.items[i]));
    json_object_set_new(request, "args", json_texts(&arguments));
    json_object_set_new(request, "display",
                        options->display_if_any ? json_string("auto") : json_boolean(options->display));
    AUTO_STRV struct strv settings = {0};
    strv_extend(&settings, options->env.items);
    strv_extend(&settings, session->upload.ctest.variables.items);
    STRV_FOREACH(setting, settings) {
        AUTO_FREE char *translated = upload_translate(&session->upload, *setting);
        if (add_variable(json_object_get(request, "env"), translated) < 0)
            return -1;
    }
    if (options->setup)
        json_set_text(request, "setup", options->setup);
    if (options->cwd) {
        if (options->cwd[0] != '/' && !json_get_text(request, "cwd"))
            return fail("with --remote, --cwd takes an absolute path on the board");
        json_set_text(request, "cwd", UNDER(json_get_text(request, "cwd"), options->cwd));
    }
    return 0;
}

static int describe_service(struct host_session *session, bool sends_symbols, json_t *request) {
    const struct options *options = session->options;
    json_set_text(request, "unit", options->unit);
    if (!options->operands.count && !(options->symbols.count && sends_symbols))
        return 0;
    if (send_files(session, options->operands.count ? options->operands.items[0] : NULL, sends_symbols) < 0)
        return -1;
    upload_describe(&session->upload, request);
    json_object_del(request, "cwd");
    json_object_del(request, "host_folders");
    if (!options->operands.count)
        json_object_del(request, "program");
    return 0;
}

static int describe_attach(struct host_session *session, bool sends_symbols, json_t *request) {
    const struct options *options = session->options;
    const char *target = options->attach ? basename(options->operands.items[0]) : options->operands.items[0];
    uint64_t pid = 0;
    if (!parse_number(target, INT_MAX, &pid) && processes_find(&session->client, target, &pid) < 0)
        return -1;
    json_object_set_new(request, "pid", json_integer((json_int_t)pid));
    json_object_set_new(request, "cpu_only", options->cpu_only ? json_true() : json_string("auto"));
    session->sysroot.pid = (pid_t)pid;
    if (!options->symbols.count || !sends_symbols)
        return 0;
    AUTO_JSON json_t *sent = json_object();
    if (send_files(session, session->debug_files.program, true) < 0)
        return -1;
    upload_describe(&session->upload, sent);
    if (session->debug_files.program)
        json_object_set(request, "symbols", json_object_get(sent, "program"));
    json_object_set(request, "tree", json_object_get(sent, "tree"));
    json_object_set(request, "run", json_object_get(sent, "run"));
    return 0;
}

json_t *host_session_prepare(struct host_session *session, bool sends_symbols) {
    const struct options *options = session->options;
    AUTO_FREE char *owner = board_owner(&session->client.board);
    AUTO_JSON json_t *request = json_pack("{sbss}", "force", options->force, "owner", owner);
    if (options->privilege)
        json_set_text(request, "privilege", options->privilege);
    if (options->toolkit)
        json_set_text(request, "toolkit", options->toolkit);
    if (options->child)
        json_set_text(request, "child", options->child);
    int r = (session->attaches ? describe_attach
             : options->unit   ? describe_service
                               : describe_launch)(session, sends_symbols, request);
    if (json_object_size(session->debug_files.paths))
        json_object_set_new(request, "debug_files", debug_files_ids(&session->debug_files));
    return r < 0 ? NULL : TAKE(request);
}

bool host_session_runs_script(const struct host_session *session) {
    const struct options *options = session->options;
    return !session->attaches && !options->remote && !options->child && options->operands.count &&
           is_script(options->operands.items[0]);
}

const char *host_session_container(const struct host_session *session) {
    const char *name = json_get_text(json_object_get(session->document, "container"), "name");
    return schema_is_container(name) ? name : NULL;
}

/* The board's own warnings belong to `status`, but for those that will spoil this very session. The standard error of a
 * program that merely runs is its own. */
static void show_warnings(const struct host_session *session) {
    const struct options *options = session->options;
    bool debugs = !streq(json_get_text(session->document, "debugger"), "none");
    const struct debug_files *symbols = &session->debug_files;
    bool built_here = session->attaches ? !symbols->program : !host_session_runs_script(session);
    const char *build_id = json_get_text(session->document, "build_id");
    bool has_symbols = build_id ? json_object_get(symbols->paths, build_id) != NULL : symbols->any_beside;
    AUTO_JSON json_t *shown = json_array();
    JSON_FOREACH(check, debugs ? json_object_get(session->document, "checks") : NULL) {
        const char *id = json_get_text(check, "id");
        if ((after_prefix(id, "program.") && built_here && !(has_symbols && streq(id, "program.host-debug"))) ||
            streq(id, "cuda.versions") || (streq(id, "debugger.server") && host_session_container(session)) ||
            (streq(json_get_text(check, "state"), "fail") && !options->cpu_only) ||
            (streq(id, "display.watchdog") && !options->software_preemption))
            json_array_append(shown, check);
    }
    console_checks(shown, STATE_WARN);
    if (json_get_text(session->document, "cpu_only_reason"))
        log_warning("only CPU code can be debugged in this session: %s",
                    json_get_text(session->document, "cpu_only_reason"));
    if (host_session_container(session) && !options->container)
        log_info("the process is in container %s", host_session_container(session));
    JSON_FOREACH(setting, json_object_get(session->document, "relaxed"))
        log_info("for the debugger's sake, the service has %s in this session",
                 json_is_string(setting) ? json_string_value(setting) : "?");
    if (options->unit && !options->child && !options->operands.count &&
        is_interpreter(json_get_text_or(session->document, "program", "")))
        log_info("the service starts with %s. To debug a program that this starts, add --child NAME",
                 basename(json_get_text(session->document, "program")));
    if (json_get_text(session->document, "privilege_reason"))
        log_info("the session %s: %s",
                 json_get_number(session->document, "uid") ? "takes root's rights" : "runs as root",
                 json_get_text(session->document, "privilege_reason"));
}

/* With the symbols of another build, gdb would put its breakpoints in the middle of instructions. */
static int require_same_build(const struct host_session *session) {
    const struct options *options = session->options;
    const char *symbols = options->attach && !options->remote ? options->operands.items[0]
                          : session->attaches                 ? session->debug_files.program
                                                              : NULL;
    const char *theirs = json_get_text(session->document, "build_id");
    AUTO_IMAGE struct image image = {0};
    AUTO_STRV struct strv loaded = {0};
    json_get_texts(session->document, "debug_files", &loaded);
    if (theirs)
        strv_add(&loaded, theirs);
    /* A script has yet to start what the symbols are for. */
    if ((session->attaches || !is_interpreter(json_get_text_or(session->document, "program", ""))) &&
        debug_files_check(options, &session->debug_files, &loaded, !session->attaches) < 0)
        return -1;
    if (!symbols)
        return 0;
    image_read(file_open(symbols, NULL), symbols, false, &image);
    if (image.state != IMAGE_SOUND)
        return fail("cannot use %s: %s", symbols, image.fault);
    if (image.build_id && theirs)
        return streq(image.build_id, theirs) ? 0
                                             : fail("%s is not the build that the process runs: their build ids "
                                                    "differ. Its breakpoints would land in the middle of instructions",
                                                    symbols);
    if (!options->force)
        return fail(
            "cannot tell whether %s is the build that the process runs, for want of a build id. If it is, give --force",
            symbols);
    log_warning("nothing shows that %s is the build that the process runs. If it is not, backtraces will be wrong",
                symbols);
    return 0;
}

/* The request has our id for the session, so the board takes a repeat for the same one. */
static json_t *ask_to_start(struct client *client, const struct call *call, struct tunnel *tunnel) {
    AUTO_FREE char *error = NULL;
    json_t *document = tunnel ? tunnel_open(tunnel, client, call, STDIO_PROTOCOL, &error) : client_call(client, call);
    if (tunnel && !document)
        client_complain(client, error);
    return !document && client->must_repeat ? ask_to_start(client, call, tunnel) : document;
}

int host_session_start(struct host_session *session, struct client *client, json_t *request, const char *expected,
                       struct tunnel *tunnel) {
    const struct options *options = session->options;
    const struct call call = {.method = "POST",
                              .path = "/sessions",
                              .json = request,
                              .seconds = PATIENT_SECONDS,
                              .expected = expected,
                              .repeats = true};
    bool starts_at_once = tunnel && !session->attaches && !options->fetch.count && !options->symbols.count &&
                          !options_hold_program(options) && !options->software_preemption && !options->break_on_launch;
    if (options->child && isatty(STDERR_FILENO))
        log_info("waiting for %s to be started", options->child);
    json_set_text(request, "id", session->id);
    session->lifeline.of_gdb = !json_get_text(request, "debugger");
    /* The standard error of a program that merely runs is its own. */
    session->lifeline.speaks = isatty(STDERR_FILENO) || !streq(json_get_text(request, "debugger"), "none");
    lifeline_guard(&session->lifeline);
    AUTO_JSON json_t *document = ask_to_start(client, &call, starts_at_once ? tunnel : NULL);
    session->is_over = !document && client->status;
    if (!document)
        return -1;
    if (!streq(json_get_text(document, "id"), session->id))
        return fail(
            "%s answered with a session that makes no sense. Install the same release on the host and the board",
            client->board.name);
    /* We bear a lost link for as long as the board does. */
    json_int_t seconds = json_get_number(document, "link_timeout");
    session->lifeline.seconds = seconds > 0 && seconds <= 3600 ? (unsigned)seconds : LINK_SECONDS;
    session->document = TAKE(document);
    session->holds = json_get_flag(request, "hold");
    if (session->options->unit)
        session->sysroot.pid = (pid_t)json_get_number(session->document, "pid");
    show_warnings(session);
    const char *cwd = json_get_text(session->document, "cwd");
    session->results.as_root = streq(json_get_text(session->document, "privilege"), "root");
    client->can_wait = false;
    return require_same_build(session) < 0 ? -1
                                           : results_begin(&session->results, &session->client, &session->upload,
                                                           after_prefix(cwd, "/") ? cwd : "/");
}

int host_session_connect(struct host_session *session, struct client *client, struct tunnel *tunnel) {
    AUTO_FREE char *error = NULL;
    AUTO_JSON json_t *document =
        tunnel->state == TUNNEL_NEW ? lifeline_connect(&session->lifeline, tunnel, client, &error) : NULL;
    if (tunnel->state == TUNNEL_NEW && !client->status)
        tunnel->state = TUNNEL_LOST;
    return tunnel->state != TUNNEL_NEW ? 0
                                       : fail("%s. 'jetson-debug sessions' shows what became of the session",
                                              error ? error : "the board did not open the stream");
}

void host_session_mend(struct host_session *session, struct tunnel *tunnel, struct own_terminal *terminal) {
    lifeline_mend(&session->lifeline, tunnel, &session->client, terminal);
}

static void tell_how_to_fetch(const struct host_session *session) {
    AUTO_BUFFER struct buffer words = {0};
    if (host_session_container(session))
        buffer_format(&words, " --container %s", host_session_container(session));
    VEC_FOREACH(result, session->results.wanted)
        buffer_format(&words, " %s", QUOTED(result->in_own_place ? result->local : result->board_path));
    log_info("what the program wrote stays on the board. Get it with: jetson-debug files fetch%s", words.data);
}

int host_session_fetch(struct host_session *session) {
    if (!session->cut_off || !session->results.wanted.count)
        return results_fetch(&session->results, &session->client, &session->upload.tree);
    tell_how_to_fetch(session);
    return -1;
}

/* Asks about the session, or deletes it, and says nothing if that fails: the board ends it by itself. */
static json_t *call_quietly(struct host_session *session, const char *method, long seconds) {
    AUTO_FREE char *path = xformat("/sessions/%s", session->id);
    AUTO_FREE char *error = NULL;
    client_begin(&session->client, &(struct call){.method = method, .path = path, .seconds = seconds});
    json_t *answer = client_finish(&session->client, &error);
    session->is_over |= method && answer;
    return answer;
}

static const char *words_for(const char *reason) {
    static const char *const rows[][2] = {
        {"deleted", "the session was ended on the board (deleted), by 'jetson-debug stop' or over the API"},
        {"agent-stopped", "the session was ended because the board's agent was stopped or upgraded"},
        {"not-found", "the session is over: the link was lost for too long, or the board's agent was restarted"},
        {"stopped", "the session was ended on the board, by a signal or a shutdown"},
        {"revoked", "the session was ended because its token was revoked"},
        {"abandoned", "the job was ended because nobody had resumed it within the board's detach-timeout"},
        {"vanished", "the job was cut off, as by a reboot of the board. The end of its output may be missing"},
        {"unauthorized", "the session was ended because its token was revoked"},
        {"debugger-left", "the session was ended because the link to the board was lost"},
        {"timeout", "the session was ended because no debugger connected in time"},
        {"server-exited", "cuda-gdbserver ended on the board"},
        {"worker-failed", "the session's worker on the board failed"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        if (streq(reason, rows[i][0]))
            return rows[i][1];
    return "the session has ended";
}

void host_session_tell_end(const struct host_session *session, const char *reason, const char *detail) {
    bool lets_go = session->attaches && !streq(reason, "container-stopped");
    log_warning("%s%s%s%s", words_for(reason), detail ? ": " : "", detail ? detail : "",
                lets_go                  ? ". The board lets the process go, and it runs on"
                : session->options->unit ? ". The board puts the service back as it was"
                                         : "");
}

void host_session_end(struct host_session *session, bool unexpected) {
    if (!session->document || session->ended)
        return;
    session->ended = true;
    AUTO_JSON json_t *known = unexpected ? call_quietly(session, NULL, PROBE_SECONDS) : NULL;
    AUTO_FREE char *refusal = unexpected && !known ? client_refusal(&session->client, "code") : NULL;
    session->cut_off = unexpected && (known ? streq(json_get_text(known, "reason"), "container-stopped")
                                            : !streq(refusal, "not-found"));
    /* This returns once the board has cleared up, so that the next run finds the GPU and the target free. */
    if (!unexpected || (known && !json_get_text(known, "reason")))
        json_decref(call_quietly(session, "DELETE", ENDING_SECONDS));
    /* The board closes the stream only after it has a reason, so one without is a link that broke. */
    if (unexpected)
        host_session_tell_end(session, json_get_text_or(known, "reason", refusal ? refusal : "debugger-left"),
                              json_get_text(known, "detail"));
}

void host_session_close(struct host_session *session) {
    host_session_end(session, false);
    lifeline_release(&session->lifeline, session->is_over);
    free(session->id);
    json_decref(session->document);
    debug_files_free(&session->debug_files);
    results_free(&session->results);
    sysroot_close(&session->sysroot);
    upload_free(&session->upload);
    client_close(&session->client);
}
