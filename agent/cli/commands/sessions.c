/* sessions and stop. */
#include "base/log.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "commands.h"

int command_sessions(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_JSON json_t *list = board_choose(options->board, &client.board) < 0
                                 ? NULL
                                 : client_call(&client, &(struct call){.path = "/sessions"});
    if (!list)
        return -1;
    static const char *const fields[] = {"id",    "state",  "privilege", "started",
                                         "ended", "reason", "exit_code", "program"};
    AUTO_JSON json_t *rows =
        json_pack("[[ssssssss]]", "ID", "STATE", "PRIVILEGE", "STARTED", "ENDED", "REASON", "EXIT", "PROGRAM");
    JSON_FOREACH(session, json_object_get(list, "sessions")) {
        json_t *row = json_array();
        for (size_t i = 0; i < COUNT(fields); i++) {
            json_t *value = json_object_get(session, fields[i]);
            AUTO_FREE char *number = json_is_integer(value) ? xformat("%lld", json_integer_value(value)) : NULL;
            json_array_append_new(row, json_text(number ? number : json_string_value(value)));
        }
        json_array_append_new(rows, row);
    }
    if (options->json)
        json_print(list);
    else if (json_array_size(rows) > 1)
        console_table(stdout, rows);
    else
        printf("You have no sessions on %s.\n", client.board.name);
    return 0;
}

int command_stop(const struct options *options) {
    const char *id = options->operands.items[0];
    AUTO_CLIENT struct client client = {0};
    if (!is_word(id, "-_"))
        return fail("'%s' is not a session's id; 'jetson-debug sessions' lists them", id);
    AUTO_FREE char *path = xformat("/sessions/%s", id);
    AUTO_JSON json_t *done =
        board_choose(options->board, &client.board) < 0
            ? NULL
            : client_call(&client, &(struct call){.method = "DELETE", .path = path, .seconds = ENDING_SECONDS});
    return done ? printf("Session %s has ended.\n", id) < 0 : -1;
}
