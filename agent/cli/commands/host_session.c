#include "host_session.h"

#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

pid_t keepalive_start(int gdb_out) {
    static const char notice[] = "%keep:#df";
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (sleep(1) == 0 && write_all(gdb_out, notice, strlen(notice)) == 0)
        continue;
    _exit(0);
}

void keepalive_stop(pid_t pid) {
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        spawn_wait(pid);
}

int host_session_open(struct host_session *session, const struct options *options) {
    const char *privilege = options->privilege;
    session->options = options;
    if (privilege && !streq(privilege, "auto") && !streq(privilege, "user") && !streq(privilege, "root"))
        return fail("--privilege takes auto, user or root");
    if (board_choose(options->board, &session->client.board) < 0 ||
        sysroot_open(&session->sysroot, &session->client) < 0)
        return -1;
    session->report = client_call(&session->client, &(struct call){.path = "/status"});
    return session->report ? 0 : -1;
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

/* The board's own warnings belong to `status`, but for those that will spoil this very session. */
static void show_warnings(const struct host_session *session) {
    AUTO_JSON json_t *shown = json_array();
    JSON_FOREACH(check, json_object_get(session->document, "checks")) {
        const char *id = json_get_text(check, "id");
        if (after_prefix(id, "program.") || streq(id, "cuda.versions") ||
            streq(json_get_text(check, "state"), "fail") ||
            (streq(id, "display.watchdog") && !session->options->software_preemption))
            json_array_append(shown, check);
    }
    console_checks(shown, STATE_WARN);
    if (json_get_text(session->document, "privilege_reason"))
        log_info("the session runs as root: %s", json_get_text(session->document, "privilege_reason"));
}

static int start(struct host_session *session, json_t *request) {
    const struct options *options = session->options;
    if (options->privilege)
        json_set_text(request, "privilege", options->privilege);
    if (options->toolkit)
        json_set_text(request, "toolkit", options->toolkit);
    json_object_set_new(request, "force", json_boolean(options->force));
    AUTO_JSON json_t *document =
        client_call(&session->client,
                    &(struct call){.method = "POST", .path = "/sessions", .json = request, .seconds = PATIENT_SECONDS});
    if (!document)
        return -1;
    if (!is_word(json_get_text(document, "id"), "") || json_get_number(document, "relay") < RSP_RELAY_VERSION)
        return fail(
            "%s answered with a session that makes no sense. Install the same release on the host and the board",
            session->client.board.name);
    session->document = TAKE(document);
    show_warnings(session);
    return 0;
}

static int connect_tunnel(struct host_session *session) {
    struct pump *pump = &session->pump;
    json_int_t seconds = json_get_number(session->document, "link_timeout");
    if (!pump->tunnel.curl && tunnel_open(&pump->tunnel, &session->client.board, json_get_text(session->document, "id"),
                                          &pump->relay.ends.from_board.in) < 0)
        return -1;
    /* We bear a silent link for as long as the board does. */
    if (seconds > 0 && seconds <= 3600)
        tune_tcp(pump->tunnel.fd, (unsigned)seconds);
    return 0;
}

/* gdb opens these two before it asks for any list of libraries. */
static void fetch_first_files(struct host_session *session, bool program_too) {
    AUTO_STRV struct strv paths = {0};
    const char *interpreter = json_get_text(session->document, "interpreter");
    const char *program = json_get_text(session->document, "program");
    if (after_prefix(interpreter, "/") && !session->options->no_relay)
        strv_add(&paths, interpreter);
    if (after_prefix(program, "/") && program_too)
        strv_add(&paths, program);
    sysroot_update(&session->sysroot, &paths);
}

int host_session_launch(struct host_session *session, bool interactive) {
    const struct options *options = session->options;
    AUTO_JSON json_t *request = json_pack("{s[]sb}", "args", "display", options->display);
    STRV_FOREACH(operand, options->operands) {
        if (!is_utf8(*operand))
            return fail("'%s' is not UTF-8, which the board's API needs", *operand);
        if (operand != options->operands.items)
            json_array_append_new(json_object_get(request, "args"), json_string(*operand));
    }
    if (upload_prepare(&session->upload, options, options->operands.items[0]) < 0 ||
        upload_send(&session->upload, &session->client) < 0)
        return -1;
    upload_describe(&session->upload, request);
    STRV_FOREACH(setting, options->env)
        if (add_variable(json_object_get(request, "env"), *setting) < 0)
            return -1;
    if (options->cwd) {
        if (options->cwd[0] != '/' && !session->upload.folder)
            return fail("with --remote, --cwd takes an absolute path on the board");
        AUTO_FREE char *cwd = path_under(session->upload.folder, options->cwd);
        json_set_text(request, "cwd", cwd);
    }
    session->pump.relay.interactive = interactive && !options->input;
    json_object_set_new(request, "interactive", json_boolean(session->pump.relay.interactive));
    /* Once connected, the session ends with this process, however that ends. */
    if (start(session, request) < 0 || connect_tunnel(session) < 0)
        return -1;
    fetch_first_files(session, options->remote);
    return 0;
}

static int find_process(struct host_session *session, const char *name, uint64_t *pid) {
    AUTO_JSON json_t *query = json_pack("{so}", "name", json_text(name));
    AUTO_JSON json_t *answer =
        client_call(&session->client, &(struct call){.method = "POST", .path = "/processes", .json = query});
    const json_t *matches = json_object_get(answer, "processes");
    AUTO_STRV struct strv pids = {0};
    if (!answer)
        return -1;
    for (size_t i = 0; i < json_array_size(matches); i++)
        strv_format(&pids, "%lld", json_get_number(json_array_get(matches, i), "pid"));
    if (pids.count == 1 && parse_number(pids.items[0], INT_MAX, pid))
        return 0;
    AUTO_FREE char *list = strv_join(&pids, ", ");
    return pids.count ? fail("several processes on %s are called '%s' (%s); give one's pid", session->client.board.name,
                             name, list)
                      : fail("no process on %s is called '%s'. Start it there, or give its pid",
                             session->client.board.name, name);
}

int host_session_attach(struct host_session *session) {
    const char *target = session->options->operands.items[0];
    uint64_t pid = 0;
    if (!parse_number(target, INT_MAX, &pid) && find_process(session, target, &pid) < 0)
        return -1;
    AUTO_JSON json_t *request = json_pack("{sI}", "pid", (json_int_t)pid);
    if (start(session, request) < 0)
        return -1;
    session->sysroot.pid = (pid_t)pid;
    fetch_first_files(session, true);
    return 0;
}

/* Asks about the session, or deletes it, and says nothing if that fails: the board ends it by itself. */
static json_t *call_quietly(struct host_session *session, const char *method) {
    AUTO_FREE char *path = xformat("/sessions/%s", json_get_text(session->document, "id"));
    AUTO_FREE char *error = NULL;
    client_begin(&session->client, &(struct call){.method = method, .path = path, .seconds = 4});
    return client_finish(&session->client, &error);
}

static void end(struct host_session *session) {
    struct pump *pump = &session->pump;
    bool unexpected = pump->board_gone && !pump->gdb_gone && !pump->relay.ends.tracker.exited;
    tunnel_close(&pump->tunnel);
    if (!session->document)
        return;
    /* This returns once the board has cleared up, so that the next run finds the GPU and the target free. */
    AUTO_JSON json_t *deleted = call_quietly(session, "DELETE");
    AUTO_JSON json_t *after = deleted && unexpected ? call_quietly(session, NULL) : NULL;
    if (json_get_text(after, "detail"))
        log_warning("cuda-gdbserver ended on the board (%s): %s", json_get_text_or(after, "reason", "no reason given"),
                    json_get_text(after, "detail"));
    else if (unexpected && after)
        log_warning("the session was ended on the board (%s)", json_get_text_or(after, "reason", "no reason given"));
    else if (unexpected)
        log_warning("the link to %s was lost, or its token revoked. 'jetson-debug status' tells which",
                    session->client.board.name);
    json_decref(TAKE(session->document));
}

/* gdb reads the program anew at each run, so the board must have that build too. */
static bool prepare_next_run(struct host_session *session) {
    bool sent = upload_send(&session->upload, &session->client) == 0;
    fetch_first_files(session, session->options->remote);
    return sent;
}

/* What the relay waits for is done from here, and not from a callback, so that the loop can turn meanwhile. */
static void transfer(struct host_session *session, int gdb_out) {
    struct relay *relay = &session->pump.relay;
    pid_t keepalive = keepalive_start(gdb_out);
    if (relay->next_run) {
        relay_run_again(relay, prepare_next_run(session));
    } else if (relay->exec_path) {
        sysroot_update(&session->sysroot, &(struct strv){(char *[]){relay->exec_path, NULL}, 1});
        relay_report_exec(relay, sysroot_has(&session->sysroot, relay->exec_path));
    } else {
        sysroot_update(&session->sysroot, &relay->libraries.fresh);
        libraries_fetched(&relay->libraries, &relay->ends, &session->sysroot);
    }
    keepalive_stop(keepalive);
    pump_move(&session->pump);
}

void host_session_relay(struct host_session *session, int gdb_in, int gdb_out, int output) {
    struct pump *pump = &session->pump;
    struct relay *relay = &pump->relay;
    const char *cwd = json_get_text(session->document, "cwd");
    relay->passive = session->options->no_relay;
    relay->libraries.cwd = after_prefix(cwd, "/") ? cwd : "/";
    rounds_open(&relay->rounds, path_under(session->sysroot.folder, "symbols-1"));
    if (connect_tunnel(session) == 0) {
        for (pump_start(pump, gdb_in, gdb_out, output); !pump_is_done(pump);)
            if (!pump->board_gone && (relay->next_run || relay->exec_path || relay->libraries.state == LIST_FETCHING))
                transfer(session, gdb_out);
            else
                loop_turn();
        pump_stop(pump);
    }
    end(session);
    write_all(output, relay->output.data, relay->output.length);
}

void host_session_close(struct host_session *session) {
    end(session);
    relay_free(&session->pump.relay);
    sysroot_close(&session->sysroot);
    upload_free(&session->upload);
    json_decref(session->report);
    client_close(&session->client);
}
