#include "relayed.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/transfer/needs.h"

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

int relayed_open(struct relayed *relayed, struct host_session *session) {
    AUTO_FREE char *error = NULL;
    relayed->session = session;
    if (board_load(session->client.board.name, &relayed->control.board) < 0)
        return -1;
    relayed->control.container = session->client.container;
    client_begin(&relayed->control, &(struct call){.path = "/status"});
    if (!(relayed->request = host_session_prepare(session, false)))
        return -1;
    relayed->report = client_finish(&relayed->control, &error);
    return relayed->report ? 0 : fail("%s", error);
}

/* The host's file for gdb to read, or null when that must be the board's. */
static const char *own_program(const struct host_session *session) {
    const struct options *options = session->options;
    const char *named =
        options->remote || options->child || !options->operands.count || (session->attaches && !options->attach)
            ? NULL
            : options->operands.items[0];
    return session->attaches && session->debug_files.program ? session->debug_files.program
           : named && !is_script(named)                      ? named
                                                             : NULL;
}

char *relayed_program(const struct relayed *relayed) {
    const struct host_session *session = relayed->session;
    const char *program = json_get_text_or(session->document, "program", "/");
    if (own_program(session))
        return path_absolute(own_program(session));
    return sysroot_has(&session->sysroot, program) ? sysroot_file(&session->sysroot, program) : NULL;
}

/* gdb opens these two before it asks for any list of libraries. */
static void fetch_first_files(struct host_session *session) {
    AUTO_STRV struct strv paths = {0};
    const char *interpreter = json_get_text(session->document, "interpreter");
    const char *program = json_get_text(session->document, "program");
    if (after_prefix(interpreter, "/") && !session->options->no_relay)
        strv_add(&paths, interpreter);
    if (after_prefix(program, "/") && !own_program(session))
        strv_add(&paths, program);
    sysroot_update(&session->sysroot, &paths);
}

static int connect_tunnel(struct relayed *relayed) {
    return host_session_connect(relayed->session, &relayed->control, &relayed->pump.tunnel);
}

static int start_session(struct relayed *relayed) {
    struct host_session *session = relayed->session;
    /* The report has just tried the server. */
    if (!session->options->toolkit &&
        streq(json_get_text(report_check(relayed->report, "debugger.server"), "state"), "pass"))
        json_object_set_new(relayed->request, "probe", json_false());
    return session->document ? 0 : host_session_start(session, &relayed->control, relayed->request, NULL, NULL);
}

int relayed_find_process(struct relayed *relayed) {
    struct host_session *session = relayed->session;
    if (start_session(relayed) < 0)
        return -1;
    const char *container = host_session_container(session);
    if (!container)
        return 0;
    /* The server is the image's or the board's, as the attach allows. */
    json_object_set_new(relayed->report, "cuda",
                        json_pack("{s{sbso}}", "gdbserver", "plain", !json_get_text(session->document, "release"),
                                  "version", json_text(json_get_text(session->document, "release"))));
    json_object_set(relayed->report, "container", json_object_get(session->document, "container"));
    if (session->options->container)
        return 0;
    struct sysroot of_board = session->sysroot;
    sysroot_close(&of_board);
    int r = sysroot_open(&session->sysroot, &session->client, container);
    session->sysroot.pid = of_board.pid;
    session->sysroot.upload = of_board.upload;
    return r;
}

int relayed_start(struct relayed *relayed, bool interactive) {
    struct host_session *session = relayed->session;
    relayed->pump.relay.interactive =
        interactive && !session->attaches && !session->options->input && !options_hold_program(session->options);
    if (!session->attaches)
        json_object_set_new(relayed->request, "interactive", json_boolean(relayed->pump.relay.interactive));
    /* Once connected, a launched program ends with this process, however that ends. */
    if (start_session(relayed) < 0 || (!session->attaches && connect_tunnel(relayed) < 0))
        return -1;
    fetch_first_files(session);
    return 0;
}

/* gdb reads the program anew at each run, so the board must have that build too. */
static bool prepare_next_run(struct host_session *session) {
    bool sent = upload_send(&session->upload, &session->client) == 0;
    fetch_first_files(session);
    return sent;
}

/* What the relay waits for is done from here, and not from a callback, so that the loop can turn meanwhile. */
static void transfer(struct relayed *relayed, int gdb_out) {
    struct host_session *session = relayed->session;
    struct relay *relay = &relayed->pump.relay;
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
    pump_move(&relayed->pump);
}

static void mend(struct relayed *relayed, int gdb_out) {
    struct pump *pump = &relayed->pump;
    pid_t keepalive = keepalive_start(gdb_out);
    while (pump->tunnel.state == TUNNEL_LOST && !pump->gdb_gone)
        host_session_mend(relayed->session, &pump->tunnel, NULL);
    keepalive_stop(keepalive);
    pump_receive(pump);
}

int relayed_serve(struct relayed *relayed, int gdb_in, int gdb_out, int output) {
    struct host_session *session = relayed->session;
    struct pump *pump = &relayed->pump;
    struct relay *relay = &pump->relay;
    const char *cwd = json_get_text(session->document, "cwd");
    /* gdb has read the program by now. */
    if (upload_is_outdated(&session->upload))
        return fail("the program was built again while the session started. Run it once more");
    relay->passive = session->options->no_relay;
    pump->shortcuts.enabled = !relay->passive;
    relay->libraries.cwd = after_prefix(cwd, "/") ? cwd : "/";
    rounds_open(&relay->rounds, path_under(session->sysroot.folder, "symbols-1"));
    if (connect_tunnel(relayed) < 0)
        return -1;
    for (pump_start(pump, gdb_in, gdb_out, output); !pump_is_done(pump);)
        if (pump->tunnel.state == TUNNEL_LOST)
            mend(relayed, gdb_out);
        else if (!pump->board_gone && (relay->next_run || relay->exec_path || relay->libraries.state == LIST_FETCHING))
            transfer(relayed, gdb_out);
        else
            loop_turn();
    pump_stop(pump);
    int r = write_all(output, relay->output.data, relay->output.length);
    if (r < 0 && r != -EPIPE && !pump->failed)
        pump->failed = fail("cannot write the output: %s", strerror(-r));
    tunnel_close(&pump->tunnel);
    host_session_end(session, pump->board_gone && !pump->gdb_gone &&
                                  (!relay->ends.tracker.exited || relay->ends.tracker.exit_code == 128 + SIGHUP));
    return host_session_fetch(session) != 0 || pump->failed ? -1 : 0;
}

void relayed_close(struct relayed *relayed) {
    tunnel_close(&relayed->pump.tunnel);
    shortcuts_free(&relayed->pump.shortcuts);
    relay_free(&relayed->pump.relay);
    client_close(&relayed->control);
    json_decref(relayed->report);
    json_decref(relayed->request);
}
