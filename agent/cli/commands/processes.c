#include "processes.h"

#include <limits.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "commands.h"

static void print_processes(FILE *to, const json_t *processes) {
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

int processes_find(struct client *client, const char *name, uint64_t *pid) {
    AUTO_JSON json_t *query = json_pack("{so}", "name", json_text(name));
    AUTO_JSON json_t *answer =
        client_call(client, &(struct call){.method = "POST", .path = "/processes", .json = query});
    const json_t *matches = json_object_get(answer, "processes");
    json_int_t first = json_get_number(json_array_get(matches, 0), "pid");
    if (!answer)
        return -1;
    if (json_array_size(matches) > 1) {
        print_processes(stderr, matches);
        return fail("several processes on %s are called '%s'; give one's pid", client->board.name, name);
    }
    *pid = (uint64_t)first;
    return first > 0 && first <= INT_MAX ? 0
           : client->container
               ? fail("no process in container %s is called '%s'. 'jetson-debug ps --container %s' lists them",
                      client->container, name, client->container)
               : fail("no process on %s is called '%s'. 'jetson-debug ps' lists them", client->board.name, name);
}

static bool fits(const json_t *process, const char *pattern) {
    return !pattern || strcasestr(json_get_text_or(process, "command", ""), pattern) ||
           strcasestr(json_get_text_or(process, "unit", ""), pattern);
}

int command_ps(const struct options *options) {
    AUTO_CLIENT struct client client = {0};
    AUTO_JSON json_t *query = json_object();
    if (client_open(&client, options) < 0)
        return -1;
    AUTO_JSON json_t *answer =
        client_call(&client, &(struct call){.method = "POST", .path = "/processes", .json = query});
    if (!answer)
        return -1;
    AUTO_JSON json_t *shown = json_pack("{s[]}", "processes");
    json_t *processes = json_object_get(shown, "processes");
    JSON_FOREACH(process, json_object_get(answer, "processes"))
        if (fits(process, options->operands.count ? options->operands.items[0] : NULL))
            json_array_append(processes, process);
    if (options->json)
        json_print(shown);
    else if (json_array_size(processes))
        print_processes(stdout, processes);
    else if (options->container)
        printf("Container %s has no such process.\n", options->container);
    else
        printf("%s has no such process that you can attach to. Those of other accounts, and any under Yama, take "
               "'jetson-debug pair --allow-root'.\n",
               client.board.name);
    return 0;
}
