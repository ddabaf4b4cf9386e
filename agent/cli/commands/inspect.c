#include "base/log.h"
#include "base/path.h"
#include "cli/transfer/upload.h"
#include "commands.h"
#include "local.h"
#include "rules/rules.h"

static json_t *inspect_here(const struct options *options) {
    AUTO_LOCAL struct local local = {0};
    if (local_probe(options, false, &local) < 0)
        return NULL;
    AUTO_FREE char *path = path_absolute(options->operands.items[0]);
    AUTO_FREE char *here = path_absolute("");
    AUTO_PROGRAM struct program_facts program =
        program_probe(&(struct program_query){.tree = local.tree,
                                              .path = path,
                                              .cwd = here,
                                              .library_path = local.facts->subject.library_path,
                                              .jetson = board_is_jetson(&local.facts->board)});
    if (program_image(&program)->state != IMAGE_SOUND) {
        log_error("cannot inspect %s: %s", options->operands.items[0], program_image(&program)->fault);
        return NULL;
    }
    AUTO_FINDINGS struct findings findings = {0};
    rules_program(local.facts, &program, &findings);
    return report_make(local.facts, &findings);
}

static json_t *inspect_on_board(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_UPLOAD struct upload upload = {0};
    AUTO_JSON json_t *request = json_object();
    if (board_choose(options->board, &client.board) < 0 ||
        upload_prepare(&upload, options, options->operands.items[0], true) < 0 || upload_send(&upload, &client) < 0)
        return NULL;
    upload_describe(&upload, request);
    if (options->setup)
        json_set_text(request, "setup", options->setup);
    if (options->toolkit)
        json_set_text(request, "toolkit", options->toolkit);
    return client_call(&client, &(struct call){.method = "POST", .path = "/inspections", .json = request});
}

int command_inspect(const struct options *options) {
    AUTO_STRV struct strv paired = {0};
    CLEANUP(board_free) struct board_facts here = board_probe(NULL);
    if (!options->tree && !board_is_jetson(&here))
        board_names(&paired);
    bool on_board = options->board || options->remote || options->send.count || paired.count;
    AUTO_JSON json_t *report = on_board ? inspect_on_board(options) : inspect_here(options);
    return report ? console_report(report, options) : -1;
}
