/* status: one board in full, or several at once in a table. */
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/session/host_gdb.h"
#include "commands.h"

struct asked {
    struct client client;
    json_t *report;
    char *error;
};
typedef VEC(struct asked) asked_list;

static void asked_free(asked_list *list) {
    VEC_FOREACH(asked, *list) {
        client_close(&asked->client);
        json_decref(asked->report);
        free(asked->error);
    }
    free(list->items);
}

static void ask_all(asked_list *list, const struct call *call) {
    VEC_FOREACH(asked, *list)
        if (!asked->error)
            client_begin(&asked->client, call);
    VEC_FOREACH(asked, *list)
        if (!asked->error)
            asked->report = client_finish(&asked->client, &asked->error);
}

static const char *first_trouble(const json_t *report) {
    static const char *const states[] = {"fail", "warn"};
    for (size_t s = 0; s < COUNT(states); s++)
        JSON_FOREACH(check, json_object_get(report, "checks"))
            if (streq(json_get_text(check, "state"), states[s]))
                return json_get_text(check, "summary");
    return NULL;
}

static json_t *row_of(const char *name, const struct asked *asked) {
    const json_t *board = json_object_get(asked->report, "board");
    const json_t *server = json_object_get(json_object_get(asked->report, "cuda"), "gdbserver");
    return json_pack("[ooooooo]", json_text(name), json_text(json_get_text_or(asked->report, "verdict", "error")),
                     json_text(json_get_text(board, "soc")), json_text(json_get_text(board, "l4t")),
                     json_text(json_get_text(server, "version")),
                     json_text(json_get_text(json_object_get(asked->report, "privilege"), "needs")),
                     json_text(asked->error ? asked->error : first_trouble(asked->report)));
}

static int print_several(const struct strv *names, const asked_list *list, bool as_json) {
    static const int rank[] = {[EXIT_READY] = 0, [EXIT_UNKNOWN] = 1, [EXIT_BLOCKED] = 2, [EXIT_TROUBLE] = 3};
    AUTO_JSON json_t *rows = json_pack("[[sssssss]]", "BOARD", "VERDICT", "SOC", "L4T", "CUDA-GDB", "NEEDS", "NOTE");
    AUTO_JSON json_t *all = json_pack("{s[]}", "boards");
    int worst = EXIT_READY;
    for (size_t i = 0; i < list->count; i++) {
        const struct asked *asked = &list->items[i];
        int code = asked->report ? verdict_code(asked->report) : EXIT_TROUBLE;
        worst = rank[code] > rank[worst] ? code : worst;
        json_array_append_new(rows, row_of(names->items[i], asked));
        json_array_append_new(json_object_get(all, "boards"),
                              json_pack("{sosOso}", "name", json_text(names->items[i]), "report",
                                        asked->report ? asked->report : json_null(), "error", json_text(asked->error)));
    }
    if (as_json)
        json_print(all);
    else
        console_table(stdout, rows);
    return worst;
}

int command_status(const struct options *options) {
    AUTO_STRV struct strv names = {0};
    CLEANUP(asked_free) asked_list list = {0};
    struct host_gdb gdb = {0};
    if (options->gdb && host_gdb_try(options->gdb, &gdb) < 0)
        return -1;
    AUTO_FREE UNUSED char *gdb_path = gdb.path;
    if (options->board)
        strv_add(&names, options->board);
    strv_extend(&names, options->operands.items);
    if (!names.count && board_default())
        strv_add(&names, board_default());
    if (!names.count)
        board_names(&names);
    bool guessed = !names.count;
    if (guessed)
        strv_add(&names, "localhost");
    STRV_FOREACH(name, names) {
        struct asked *asked = VEC_ADD(list);
        if (client_open_any(&asked->client, *name) < 0 && names.count == 1)
            return -1;
        asked->client.container = options->container;
        if (!asked->client.board.host || !asked->client.board.port)
            asked->error = xstrdup("its name or its file cannot be used");
        else if ((options->prove || options->container) && !asked->client.board.pin)
            asked->error = xformat("%s needs a paired board. Run 'jetson-debug pair %sUSER@%s'",
                                   options->container ? "--container" : "--prove",
                                   options->container ? "--allow-root " : "", asked->client.board.host);
    }

    AUTO_JSON json_t *nothing = json_object();
    ask_all(&list,
            options->prove
                ? &(struct call){.method = "POST", .path = "/proofs", .json = nothing, .seconds = PATIENT_SECONDS}
                : &(struct call){.path = "/status"});
    VEC_FOREACH(asked, list)
        if (asked->report && gdb.path && host_gdb_check_processor(&gdb, asked->report) < 0)
            return -1;
        else if (asked->report && gdb.traits.release.parts)
            report_add_host_version(asked->report, gdb.traits.release);
    if (guessed && list.count && !list.items[0].report && !path_exists(STATE_DIR))
        return fail(
            "no board is paired, and this machine has no agent. Give a board's address, as in 'jetson-debug status "
            "192.168.55.1', or run 'jetson-debug pair USER@BOARD'. On a board, install jetson-debug-agent");
    if (list.count != 1)
        return print_several(&names, &list, options->json);
    return list.items[0].report ? console_report(list.items[0].report, options) : fail("%s", list.items[0].error);
}
