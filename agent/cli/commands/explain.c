#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/local/container_report.h"
#include "cli/local/local.h"
#include "commands.h"
#include "rules/rules.h"

/* Leaves *report null on a machine that cannot be where the log came from. The library may be null. */
static int board_report(const struct options *options, const char *library, json_t **report) {
    AUTO_JSON json_t *question = library ? json_pack("{ss}", "library", library) : json_object();
    if (options->container && local_is_meant(options)) {
        *report = container_report(options, library ? JOB_INSPECT : JOB_REPORT, json_incref(question), NULL);
        return *report ? 0 : -1;
    }
    if (options->board || options->container) {
        AUTO_CLIENT struct client client = {0};
        if ((options->container ? client_open(&client, options) : client_open_any(&client, options->board)) == 0)
            *report =
                client_call(&client, library && client.board.pin
                                         ? &(struct call){.method = "POST", .path = "/inspections", .json = question}
                                         : &(struct call){.path = "/status"});
        return *report ? 0 : -1;
    }
    AUTO_LOCAL struct local local = {0};
    AUTO_FINDINGS struct findings findings = {0};
    if (local_probe(options, true, &local) < 0)
        return -1;
    rules_board(local.facts, &findings);
    if (library) {
        CLEANUP(library_free)
        struct library_facts facts = library_probe(local.rootfs, local.facts->subject.library_path, library);
        rules_library(local.facts, &facts, &findings);
    }
    if (local.rootfs || local.facts->gpu.layout != GPU_NONE || board_is_jetson(&local.facts->board))
        *report = report_make(local.facts, &findings);
    return 0;
}

static int scan(const char *path, struct sign_scanner *scanner) {
    AUTO_CLOSE int fd = console_open_input(path);
    AUTO_BUFFER struct buffer piece = {0};
    ssize_t count = 0;
    if (fd < 0)
        return -1;
    while ((count = buffer_read(&piece, fd)) > 0) {
        signs_scan(scanner, piece.data, piece.length);
        buffer_clear(&piece);
    }
    signs_scan(scanner, NULL, 0);
    return count < 0 ? fail("cannot read %s: %s", streq(path, "-") ? "standard input" : path, strerror((int)-count))
                     : 0;
}

/* What names no file is the message itself, unless it looks like a file's name and holds nothing that we know. */
static int scan_operands(const struct strv *operands, struct sign_scanner *scanner) {
    const char *path = operands->count ? operands->items[0] : "-";
    if (operands->count <= 1 && (streq(path, "-") || access(path, F_OK) == 0))
        return scan(path, scanner);
    AUTO_FREE char *message = strv_join(operands, " ");
    signs_scan(scanner, message, strlen(message));
    signs_scan(scanner, NULL, 0);
    VEC_FOREACH(pattern, scanner->patterns)
        if (pattern->count)
            return 0;
    return strchr(message, ' ') || after_prefix(message, "CU") || after_prefix(message, "cudaError")
               ? 0
               : scan(path, scanner);
}

int command_explain(const struct options *options) {
    AUTO_JSON json_t *report = NULL;
    AUTO_SCANNER struct sign_scanner scanner = {0};
    if (scan_operands(&options->operands, &scanner) < 0 || board_report(options, signs_library(&scanner), &report) < 0)
        return -1;
    AUTO_JSON json_t *explanation = explanation_make(&scanner, report);
    AUTO_BUFFER struct buffer text = {0};
    if (options->json)
        json_print(explanation);
    else
        explanation_text(explanation, console_style(stdout, false), &text);
    fputs(buffer_text(&text), stdout);
    return json_array_size(json_object_get(explanation, "causes")) ? 0 : EXIT_UNKNOWN;
}
