#include "base/path.h"
#include "base/text.h"
#include "cli/client/processes.h"
#include "commands.h"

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
    const char *left_out = json_get_text(answer, "left_out");
    AUTO_FREE char *news = options->json || json_array_size(processes) || !options->operands.count
                               ? NULL
                               : processes_unit_news(&client, options->operands.items[0]);
    if (options->json)
        json_print(shown);
    else if (json_array_size(processes))
        processes_print(stdout, processes);
    else if (options->container)
        printf("Container %s has no such process.\n", options->container);
    else if (news)
        printf("%s.\n", BRIEF(printable(news)));
    else if (left_out)
        printf("%s has no such process that you can attach to. %s.\n", client.board.name, BRIEF(printable(left_out)));
    else
        printf("%s has no such process.\n", client.board.name);
    return 0;
}
