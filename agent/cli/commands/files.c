/* files: what the board holds of the account's. */

#include "base/log.h"
#include "base/text.h"
#include "cli/transfer/upload.h"
#include "commands.h"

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

static json_t *megabytes(const json_t *object, const char *key) {
    AUTO_FREE char *text = xformat("%.1f MB", (double)json_get_number(object, key) / (1 << 20));
    return json_string(text);
}

static void print_trees(const json_t *answer, const char *board, bool cleared) {
    AUTO_JSON json_t *rows = json_pack("[[sssss]]", "PROGRAM", "SENT", "WRITTEN THERE", "IN USE", "FOLDER");
    AUTO_JSON json_t *quota = megabytes(answer, "quota");
    JSON_FOREACH(tree, json_object_get(answer, "trees"))
        json_array_append_new(rows,
                              json_pack("[oooso]", json_text(json_get_text(tree, "program")), megabytes(tree, "sent"),
                                        megabytes(tree, "written"), json_get_flag(tree, "in_use") ? "yes" : "no",
                                        json_text(json_get_text(tree, "path"))));
    if (json_array_size(rows) == 1) {
        printf("%s holds no files of yours.\n", board);
        return;
    }
    console_table(stdout, rows);
    if (cleared)
        puts("These are in use, and were left.");
    else
        printf("The quota for what is sent is %s. 'jetson-debug files clear' deletes all that is not in use.\n",
               json_string_value(quota));
}

int command_files(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    const struct strv *words = &options->operands;
    bool clear = words->count == 1 && streq(words->items[0], "clear");
    bool send = words->count == 2 && streq(words->items[0], "send");
    if (words->count && !clear && !send)
        return fail("usage: jetson-debug files [send PROGRAM | clear]");
    if (client_open(&client, options) < 0)
        return -1;
    if (send)
        return send_files(options, &client);
    AUTO_JSON json_t *answer = client_call(
        &client, &(struct call){.method = clear ? "DELETE" : NULL, .path = "/trees", .seconds = PATIENT_SECONDS});
    if (!answer)
        return -1;
    if (options->json)
        json_print(answer);
    else
        print_trees(answer, client.board.name, clear);
    return 0;
}
