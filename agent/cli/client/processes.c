#include "processes.h"

#include <limits.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/console.h"

void processes_print(FILE *to, const json_t *processes) {
    AUTO_JSON json_t *rows = json_pack("[[sssss]]", "PID", "USER", "CUDA", "UNIT", "COMMAND");
    JSON_FOREACH(process, processes) {
        AUTO_FREE char *pid = xformat("%lld", json_get_number(process, "pid"));
        AUTO_FREE char *uid = xformat("%lld", json_get_number(process, "uid"));
        json_array_append_new(rows, json_pack("[sssoo]", pid, json_get_text_or(process, "user", uid),
                                              json_get_flag(process, "cuda") ? "yes" : "-",
                                              json_text(json_get_text(process, "unit")),
                                              json_text(json_get_text(process, "command"))));
    }
    console_table(to, rows);
}

static json_t *ask_by_name(struct client *client, const char *name) {
    AUTO_JSON json_t *query = json_pack("{so}", "name", json_text(name));
    return client_call(client, &(struct call){.method = "POST", .path = "/processes", .json = query});
}

static char *unit_news(const json_t *answer) {
    const json_t *unit = json_object_get(answer, "unit");
    const char *name = json_get_text(unit, "name");
    const char *result = json_get_text_or(unit, "result", "success");
    return !name ? NULL
                 : xformat("%s has no process: it is %s%s%s. On the board, 'journalctl -u %s' shows its last words",
                           name, json_get_text_or(unit, "state", "unknown"),
                           streq(result, "success") ? "" : ", with the result ", streq(result, "success") ? "" : result,
                           QUOTED(name));
}

char *processes_unit_news(struct client *client, const char *name) {
    AUTO_JSON json_t *answer = ask_by_name(client, name);
    return unit_news(answer);
}

int processes_find(struct client *client, const char *name, uint64_t *pid) {
    AUTO_JSON json_t *answer = ask_by_name(client, name);
    AUTO_FREE char *news = unit_news(answer);
    const json_t *matches = json_object_get(answer, "processes");
    json_int_t first = json_get_number(json_array_get(matches, 0), "pid");
    if (!answer)
        return -1;
    if (json_array_size(matches) > 1) {
        processes_print(stderr, matches);
        return fail("several processes on %s are called '%s'; give one's pid", client->board.name, name);
    }
    if (news)
        return fail("%s", news);
    *pid = (uint64_t)first;
    return first > 0 && first <= INT_MAX ? 0
           : client->container
               ? fail("no process in container %s is called '%s'. 'jetson-debug ps --container %s' lists them",
                      client->container, name, client->container)
               : fail("no process on %s is called '%s'. 'jetson-debug ps' lists them", client->board.name, name);
}
