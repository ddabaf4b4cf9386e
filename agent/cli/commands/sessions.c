/* sessions and stop. */
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "commands.h"

/* The agent forgets a job that has ended, but its folder stays until it has been resumed. */
static int add_detached(struct client *client, json_t *sessions) {
    AUTO_JSON json_t *held = client_call(client, &(struct call){.path = "/trees?jobs=1", .seconds = PATIENT_SECONDS});
    JSON_FOREACH(tree, json_object_get(held, "trees")) {
        json_t *job = json_object_get(tree, "job");
        json_t *known = NULL;
        JSON_FOREACH(session, sessions)
            known = streq(json_get_text(session, "id"), json_get_text(job, "id")) ? session : known;
        json_set_text(job, "state", json_get_flag(tree, "in_use") ? "connected" : "ended");
        json_object_set(job, "program", json_object_get(tree, "program"));
        json_object_set_new(job, "resumable", json_true());
        if (known)
            json_object_update_missing(known, job);
        else if (json_is_object(job))
            json_array_append(sessions, job);
    }
    return held ? 0 : -1;
}

static const char *state_of(const json_t *session) {
    bool goes_on = streq(json_get_text(session, "state"), "connected");
    return goes_on && json_get_flag(session, "full")        ? "paused: quota full"
           : goes_on && json_get_flag(session, "detached")  ? "detached"
           : goes_on && json_get_flag(session, "link_lost") ? "link lost"
           : json_get_flag(session, "resumable")            ? "to be resumed"
                                                            : json_get_text(session, "state");
}

static json_t *cell_of(const json_t *session, const char *field) {
    json_t *value = json_object_get(session, field);
    return streq(field, "state") ? json_text(state_of(session))
           : json_is_boolean(value)
               ? json_string(json_is_true(value) ? "yes" : "no")
               : json_text(json_is_integer(value) ? PATH("%lld", json_integer_value(value)) : json_string_value(value));
}

int command_sessions(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_JSON json_t *list =
        client_open(&client, options) < 0
            ? NULL
            : client_call(&client, &(struct call){.path = options->all ? "/sessions?all=1" : "/sessions"});
    if (!list || (!options->all && add_detached(&client, json_object_get(list, "sessions")) < 0))
        return -1;
    AUTO_STRV struct strv fields = strv_of(options->all ? "id label user from state started debugs command"
                                                        : "id state privilege started ended reason exit_code program",
                                           " ");
    AUTO_JSON json_t *rows =
        options->all
            ? json_pack("[[ssssssss]]", "ID", "WHO", "ACCOUNT", "FROM", "STATE", "STARTED", "DEBUGS THE GPU", "COMMAND")
            : json_pack("[[ssssssss]]", "ID", "STATE", "PRIVILEGE", "STARTED", "ENDED", "REASON", "EXIT", "PROGRAM");
    JSON_FOREACH(session, json_object_get(list, "sessions")) {
        json_t *row = json_array();
        STRV_FOREACH(field, fields)
            json_array_append_new(row, cell_of(session, *field));
        json_array_append_new(rows, row);
    }
    if (options->json)
        json_print(list);
    else if (json_array_size(rows) > 1)
        console_table(stdout, rows);
    else
        printf("%s no sessions on %s.\n", options->all ? "There are" : "You have", client.board.name);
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
