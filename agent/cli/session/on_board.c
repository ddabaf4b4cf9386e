#include "on_board.h"

#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/stdio/mi.h"
#include "cli/transfer/needs.h"
#include "host_gdb.h"

enum { CLOSING_MS = 2000 };

static void mend(void *session, struct host_stdio *stdio) {
    host_session_mend(session, &stdio->tunnel, &stdio->terminal);
}

int on_board_carry(struct host_session *session, struct host_stdio *stdio) {
    stdio->sources.upload = &session->upload;
    stdio->sources.options = session->options;
    stdio->sources.debug_files = &session->debug_files;
    if (host_session_connect(session, &session->client, &stdio->tunnel) < 0)
        return -1;
    stdio->mend = mend;
    stdio->context = session;
    host_stdio_run(stdio);
    const char *reason = json_get_text(stdio->outcome, "reason");
    int code = (int)(json_get_number(stdio->outcome, "exit_code") & 0xff);
    if (stdio->outcome && !reason)
        return stdio->failed ? -1 : code;
    /* An agent that is stopping waits for this. */
    tunnel_close(&stdio->tunnel);
    if (reason)
        host_session_tell_end(session, reason, NULL);
    else if (!stdio->quit_by)
        host_session_end(session, true);
    session->cut_off |= stdio->quit_by;
    session->ended = true;
    /* A program that leaves in good order when it is stopped has still not done its work. */
    return reason && code && !stdio->of_debugger ? code : stdio->quit_by ? 128 + stdio->quit_by : -1;
}

/* The board closes the stream when nothing of the session is left, which saves a connection to ask it. */
void on_board_leave(struct host_session *session, struct host_stdio *stdio) {
    for (int64_t deadline = now_ms() + CLOSING_MS; !session->ended && stdio->outcome && !session->holds &&
                                                   stdio->tunnel.state == TUNNEL_OPEN &&
                                                   loop_await(stdio->tunnel.fd, deadline);) {
        buffer_clear(&stdio->from_board);
        tunnel_receive(&stdio->tunnel, &stdio->from_board);
    }
    tunnel_close(&stdio->tunnel);
    /* Putting a service back takes longer. */
    session->ended |= stdio->outcome && !session->holds && !session->options->unit;
    session->is_over |= stdio->tunnel.stream.other_ended;
}

/* Gives the answer: empty on failure, and for a debug file its path on the board. */
static char *send_build(void *context, const char *build_id) {
    struct host_session *session = context;
    const char *path = json_get_text(session->debug_files.paths, build_id);
    if (path)
        strv_add_unique(&session->upload.debug_files, path);
    if ((*build_id && !path) || upload_send(&session->upload, &session->client) < 0)
        return xstrdup("");
    return path ? upload_locate(&session->upload, path) : xstrdup("1");
}

static bool names_script(const char *option) {
    AUTO_STRV struct strv options = strv_of("-x -ix -command -init-command", " ");
    return strv_find(&options, option + (after_prefix(option, "--") != NULL)) >= 0;
}

static int add_users_arguments(const struct options *options, struct sources *sources, struct strv *words) {
    const char *before = "";
    STRV_FOREACH(word, options->gdb_args) {
        if (!is_utf8(*word))
            return fail("'%s' is not UTF-8, which the board's API needs", *word);
        if (names_script(before) && access(*word, R_OK) < 0)
            return fail("cannot read the gdb script %s", *word);
        strv_take(words, names_script(before) ? sources_offer_script(sources, *word) : xstrdup(*word));
        before = *word;
    }
    return 0;
}

/* What comes before the -- is done before the program is there. */
static int add_arguments(const struct host_session *session, struct sources *sources, json_t *request) {
    const struct options *options = session->options;
    AUTO_STRV struct strv words = {0};
    AUTO_FREE char *init = strv_find(&options->gdb_args, "-nx") < 0 && strv_find(&options->gdb_args, "--nx") < 0
                               ? sources_init_file()
                               : NULL;
    if (init) {
        strv_add(&words, "-ix");
        strv_take(&words, sources_offer_script(sources, init));
    }
    if (host_session_runs_script(session) || options_hold_program(options))
        STRV_ADD_ALL(&words, "-ex", "set breakpoint pending on");
    if (options->break_on_launch)
        STRV_ADD_ALL(&words, "-ex", "set cuda break_on_launch application");
    if (options->software_preemption)
        STRV_ADD_ALL(&words, "-ex", "set cuda software_preemption on");
    strv_add(&words, "--");
    if (add_users_arguments(options, sources, &words) < 0)
        return -1;
    json_object_set_new(request, "gdb_args", json_texts(&words));
    return 0;
}

static int explain_refusal(const struct host_session *session) {
    AUTO_FREE char *detail = client_refusal(&session->client, "detail");
    const char *reason = detail ? detail : "it has no debugger";
    if (session->options->on_board)
        return fail("%s: %s. With --on-host, the host's debugger is used", session->client.board.name, reason);
    log_info("%s: %s. The host's is used", session->client.board.name, reason);
    return NO_BOARD_DEBUGGER;
}

static int debug(struct host_session *session, struct host_stdio *stdio) {
    const struct options *options = session->options;
    AUTO_JSON json_t *request = host_session_prepare(session, true);
    if (!request || add_arguments(session, &stdio->sources, request) < 0)
        return -1;
    json_set_text(request, "debugger", "board");
    json_object_set_new(request, "mi", json_boolean(stdio->mi));
    json_object_set_new(request, "hold", json_boolean(options->fetch.count));
    terminal_describe(&stdio->terminal, stdio->takes_input, true, request);
    if (host_session_start(session, &session->client, request, "no-debugger", &stdio->tunnel) < 0)
        return session->client.refused_as_expected ? explain_refusal(session) : -1;
    struct gdb_traits traits = traits_of(json_get_version(session->document, "release"), (struct version){0});
    if (gdb_refuses_options("the board's gdb", &traits, options))
        return -1;
    int code = on_board_carry(session, stdio);
    if (host_session_fetch(session) != 0 && code == 0)
        code = -1;
    on_board_leave(session, stdio);
    return code;
}

int on_board_debug(struct host_session *session) {
    AUTO_HOST_STDIO struct host_stdio stdio = {.takes_input = !streq(session->options->input, "-"),
                                               .of_debugger = true,
                                               .mi = mi_is_asked(&session->options->gdb_args),
                                               .commands.attaches =
                                                   session->attaches || options_hold_program(session->options),
                                               .send_build = send_build};
    return debug(session, &stdio);
}
