/* files: what the board holds of the account's. */

#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/crash/core_files.h"
#include "cli/transfer/reports.h"
#include "cli/transfer/results.h"
#include "commands.h"
#include "probe/tools.h"

static int send_files(const struct options *options, struct client *client) {
    AUTO_UPLOAD struct upload upload = {0};
    AUTO_JSON json_t *request = json_object();
    if (upload_prepare(&upload, options, options->operands.items[1], false) < 0 || upload_send(&upload, client) < 0)
        return -1;
    upload_describe(&upload, request);
    AUTO_FREE char *path = printable(json_get_text_or(request, "program", ""));
    AUTO_JSON json_t *answer = json_pack("{sO}", "program", json_object_get(request, "program"));
    if (options->json)
        json_print(answer);
    else
        puts(path);
    return 0;
}

static json_t *ask(const struct options *options, struct client *client, const char *method, bool of_containers) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    AUTO_FREE char *name = curl_easy_escape(NULL, host, 0);
    AUTO_FREE char *path = xformat("/trees?owner=%s&host=%s&all=%d&containers=%d", BRIEF(board_owner(&client->board)),
                                   name, options->all, of_containers);
    return client_call(client, &(struct call){.method = method, .path = path, .seconds = PATIENT_SECONDS});
}

/* The containers' stores take root, and so a request of their own. */
static json_t *ask_everywhere(const struct options *options, struct client *client, const char *method) {
    AUTO_JSON json_t *answer = ask(options, client, method, false);
    if (!json_get_flag(answer, "containers"))
        return TAKE(answer);
    AUTO_JSON json_t *more = ask(options, client, method, true);
    json_array_extend(json_object_get(answer, "trees"), json_object_get(more, "trees"));
    json_array_extend(json_object_get(answer, "removed"), json_object_get(more, "removed"));
    return more ? TAKE(answer) : NULL;
}

static json_t *megabytes(const json_t *object, const char *key) {
    AUTO_FREE char *text = xformat("%.1f MB", (double)json_get_number(object, key) / (1 << 20));
    return json_string(text);
}

static json_t *folder_of(const json_t *tree) {
    const json_t *container = json_object_get(tree, "container");
    AUTO_FREE char *text = container
                               ? xformat("in container %s (%.12s)", json_get_text_or(container, "name", "with no name"),
                                         json_get_text_or(container, "id", "?"))
                               : xstrdup(json_get_text(tree, "path"));
    return json_text(text);
}

static void print_trees(const char *heading, const json_t *trees) {
    AUTO_JSON json_t *rows = json_pack("[[ssssss]]", "PROJECT", "HOST", "SENT", "WRITTEN THERE", "IN USE", "FOLDER");
    JSON_FOREACH(tree, trees)
        json_array_append_new(
            rows, json_pack("[osooso]", json_text(json_get_text_or(tree, "project", json_get_text(tree, "program"))),
                            json_get_flag(tree, "own") ? "this one" : json_get_text_or(tree, "host", "another"),
                            megabytes(tree, "sent"), megabytes(tree, "written"),
                            json_get_flag(tree, "in_use") ? "yes" : "no", folder_of(tree)));
    if (!json_array_size(trees))
        return;
    fputs(heading, stdout);
    console_table(stdout, rows);
    fflush(stdout);
}

/* Those of the answer that this command may delete, and that are in use or not. */
static json_t *choose(const struct options *options, const json_t *answer, bool in_use) {
    json_t *chosen = json_array();
    JSON_FOREACH(tree, json_object_get(answer, "trees"))
        if ((options->all || json_get_flag(tree, "own")) && json_get_flag(tree, "in_use") == in_use)
            json_array_append(chosen, tree);
    return chosen;
}

static int list_files(const struct options *options, struct client *client) {
    AUTO_JSON json_t *answer = ask_everywhere(options, client, NULL);
    AUTO_JSON json_t *quota = megabytes(answer, "quota");
    const json_t *trees = json_object_get(answer, "trees");
    if (!answer)
        return -1;
    if (options->json) {
        json_print(answer);
    } else if (json_array_size(trees)) {
        print_trees("", trees);
        printf("The quota for what is sent is %s. 'jetson-debug files clear' deletes this host's, unless in use.\n",
               json_string_value(quota));
    } else {
        printf("%s holds no files of yours.\n", client->board.name);
    }
    return 0;
}

static int clear_files(const struct options *options, struct client *client) {
    AUTO_JSON json_t *before = ask_everywhere(options, client, NULL);
    AUTO_JSON json_t *doomed = choose(options, before, false);
    if (before && !options->json)
        print_trees("Deleting these, with what programs wrote there:\n", doomed);
    AUTO_JSON json_t *after = before ? ask_everywhere(options, client, "DELETE") : NULL;
    AUTO_JSON json_t *busy = choose(options, after, true);
    AUTO_JSON json_t *idle = choose(options, after, false);
    size_t own = json_array_size(busy) + json_array_size(idle);
    size_t others = json_array_size(json_object_get(after, "trees")) - own;
    int r = after ? 0 : -1;
    JSON_FOREACH(tree, idle)
        if (json_get_flag(tree, "stuck"))
            r = fail("some files in %s are another account's, and are still there. Delete them on the board, with sudo",
                     json_get_text_or(tree, "path", "?"));
    if (after && options->json)
        json_print(after);
    if (!after || options->json)
        return r;
    print_trees("These are in use, and were left:\n", busy);
    if (!own)
        printf("%s holds no files of yours.\n", client->board.name);
    if (others)
        printf("%zu of other hosts %s left; --all deletes those too.\n", others, others == 1 ? "was" : "were");
    return r;
}

static const json_t *newest_report(const json_t *answer, const char *name) {
    const json_t *newest = NULL;
    JSON_FOREACH(tree, json_object_get(answer, "trees"))
        if (json_get_flag(tree, "own") && !json_get_flag(tree, "in_use") &&
            streq(json_get_text(tree, "report"), name) &&
            (!newest || json_get_number(tree, "used") >= json_get_number(newest, "used")))
            newest = tree;
    return newest;
}

/* 1 if the board has no report or core of that name. */
static int fetch_report(const struct options *options, struct client *client, const char *name) {
    AUTO_SYSROOT struct sysroot sysroot = {0};
    AUTO_JSON json_t *answer = ask(options, client, NULL, false);
    const json_t *tree = newest_report(answer, name);
    if (!tree)
        return answer ? 1 : -1;
    AUTO_FREE char *path = path_under(json_get_text_or(tree, "path", "/"), name);
    AUTO_FREE char *local = path_unused(name);
    const json_t *crash = json_object_get(tree, "crash");
    if (crash ? sysroot_open(&sysroot, client, options->container) < 0 ||
                    core_fetch(&sysroot, path, crash, NULL, local) < 0
              : report_fetch(client, path, local, has_suffix(name, ".core")) < 0)
        return -1;
    if (!crash)
        printf("The report is %s.\n", local);
    report_release(client, path);
    return 0;
}

static bool may_be_report(const char *name) {
    bool fits = has_suffix(name, ".core");
    for (size_t i = 0; i < TOOL_COUNT; i++)
        fits |= tool_report_ending(&tools[i], name) != NULL;
    return fits && !strchr(name, '/');
}

static int fetch_files(const struct options *options, struct client *client) {
    CLEANUP(tree_free) struct tree tree = tree_make(options);
    int result = 0;
    tree_lock(&tree, client, true);
    if (tree_look(&tree, client) < 0)
        return -1;
    for (char **named = options->operands.items + 1; *named; named++) {
        int r = may_be_report(*named) ? fetch_report(options, client, *named) : 1;
        if (r == 1 && (r = results_fetch_later(client, &tree, *named)) == 1)
            r = fail("%s has no %s from this project. 'jetson-debug files' lists what it holds", client->board.name,
                     *named);
        result |= r;
    }
    return result;
}

int command_files(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    const struct strv *words = &options->operands;
    const char *verb = words->count ? words->items[0] : NULL;
    int (*run)(const struct options *, struct client *) = !verb                                       ? list_files
                                                          : streq(verb, "clear") && words->count == 1 ? clear_files
                                                          : streq(verb, "send") && words->count == 2  ? send_files
                                                          : streq(verb, "fetch") && words->count > 1  ? fetch_files
                                                                                                      : NULL;
    if (!run || (options->all && run != clear_files))
        return fail("usage: jetson-debug files [send PROGRAM | fetch PATH... | clear [--all]]");
    return client_open(&client, options) < 0 ? -1 : run(options, &client);
}
