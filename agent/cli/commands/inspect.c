#include <errno.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/local/container_report.h"
#include "cli/local/local.h"
#include "cli/transfer/upload.h"
#include "commands.h"
#include "rules/rules.h"
#include "wire/container.h"

static json_t *inspect_here(const struct options *options) {
    AUTO_LOCAL struct local local = {0};
    if (local_probe(options, false, &local) < 0)
        return NULL;
    AUTO_FREE char *path = path_absolute(options->operands.items[0]);
    AUTO_FREE char *here = path_absolute("");
    AUTO_PROGRAM struct program_facts program =
        program_probe(&(struct program_query){.rootfs = local.rootfs,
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

static void add_surroundings(const struct options *options, json_t *request) {
    if (options->setup)
        json_set_text(request, "setup", options->setup);
    if (options->toolkit)
        json_set_text(request, "toolkit", options->toolkit);
}

/* A file of ours is shown to the job with its folder, for the libraries beside it. */
static json_t *inspect_in_container(const struct options *options) {
    const char *name = options->operands.items[0];
    AUTO_FREE char *ours = options->remote ? NULL : realpath(name, NULL);
    AUTO_FREE char *folder = ours ? path_folder(ours) : NULL;
    AUTO_FREE char *program = ours ? xformat(LENT_FOLDER "%s", ours) : xstrdup(name);
    if (!ours && !options->remote) {
        log_error("cannot inspect %s: %s. For a program of the image, give --remote", name, strerror(errno));
        return NULL;
    }
    if (ours && options->setup) {
        log_error("here --setup goes with --container only for a program of the image, with --remote");
        return NULL;
    }
    json_t *request = json_pack("{so}", "program", json_text(program));
    add_surroundings(options, request);
    return container_report(options, JOB_INSPECT, request, streq(folder, "/") ? ours : folder);
}

static json_t *inspect_on_board(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_UPLOAD struct upload upload = {0};
    AUTO_JSON json_t *request = json_object();
    if (client_open(&client, options) < 0 || upload_prepare(&upload, options, options->operands.items[0], true) < 0 ||
        upload_send(&upload, &client) < 0)
        return NULL;
    upload_describe(&upload, request);
    add_surroundings(options, request);
    return client_call(&client, &(struct call){.method = "POST", .path = "/inspections", .json = request});
}

int command_inspect(const struct options *options) {
    bool on_board = (options->remote && !options->container) || options->send.count ||
                    (!options->rootfs && !local_is_meant(options));
    AUTO_JSON json_t *report = on_board             ? inspect_on_board(options)
                               : options->container ? inspect_in_container(options)
                                                    : inspect_here(options);
    return report ? console_report(report, options) : -1;
}
