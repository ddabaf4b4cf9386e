#include "launch_json.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define INDENT "        "

struct json_token {
    const char *start, *end;
    int depth; /* inside the bracket, for either of a pair */
};

static const char *skip_space(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        const char *end = after_prefix(at, "/*")   ? after_prefix(strstr(at + 2, "*/"), "*/")
                          : after_prefix(at, "//") ? strchrnul(at, '\n')
                                                   : NULL;
        if (!end)
            return at;
        at = end;
    }
}

/* A string, or any other one character. False at the end. */
static bool advance(struct json_token *token) {
    token->depth -= token->start && strchr("]}", *token->start);
    const char *at = token->start = skip_space(token->end);
    if (*at == '"')
        for (at++; *at && *at != '"';)
            at += *at == '\\' && at[1] ? 2 : 1;
    token->end = at + (*at != '\0');
    token->depth += *token->start == '[' || *token->start == '{';
    return *token->start != '\0';
}

/* If the token is this key, moves on to its value. */
static bool takes_key(struct json_token *token, int depth, const char *quoted) {
    return token->depth == depth && after_prefix(token->start, quoted) && *skip_space(token->end) == ':' &&
           advance(token) && advance(token);
}

static char *value_of(const struct json_token *value) {
    AUTO_JSON json_t *text = json_loadb(value->start, (size_t)(value->end - value->start), JSON_DECODE_ANY, NULL);
    return xstrdup(json_is_string(text) ? json_string_value(text) : "");
}

static bool starts_us(const char *value) {
    return (after_prefix(value, "target extended-remote | ") && strstr(value, "jetson-debug")) ||
           (after_prefix(value, "${workspaceFolder}/.vscode/") && has_suffix(value, SCRIPT_ENDING));
}

/* What tells two runs of one program apart: the line that connects, or the script that stands in for gdb. */
static const char *command_of(const json_t *entry) {
    const json_t *lines = json_object_get(json_object_get(entry, "target"), "connectCommands");
    return lines ? json_string_value(json_array_get(lines, json_array_size(lines) - 1))
                 : json_get_text(entry, "debuggerPath");
}

struct entry_search {
    const char *list;        /* just inside it */
    const char *start, *end; /* of the entry of that name, if there is one */
    bool has_entries, same_command, is_ours;
};

static bool search_for(const char *text, const json_t *entry, struct entry_search *search) {
    struct json_token token = {.end = text};
    while (advance(&token) && !takes_key(&token, 1, "\"configurations\""))
        continue;
    if (*token.start != '[')
        return false;
    *search = (struct entry_search){.list = token.end};
    const char *element = NULL;
    bool same_name = false;
    while (advance(&token) && !(token.depth == 2 && *token.start == ']')) {
        if (token.depth == 3 && *token.start == '{') {
            element = token.start;
            search->has_entries = true;
            search->same_command = search->is_ours = same_name = false;
        } else if (takes_key(&token, 3, "\"name\"")) {
            same_name = streq(BRIEF(value_of(&token)), json_get_text(entry, "name"));
        } else if (token.depth == 3 && *token.start == '}' && same_name && element) {
            search->start = element;
            search->end = token.end;
            return true;
        } else if (*token.start == '"') {
            AUTO_FREE char *value = value_of(&token);
            search->same_command |= streq(value, command_of(entry));
            search->is_ours |= starts_us(value);
        }
    }
    return *token.start;
}

char *launch_json_add(const char *text, json_t *entry, bool chosen, const char **fault) {
    const char *line_end = strstr(text, "\r\n") ? "\r\n" INDENT : "\n" INDENT;
    AUTO_FREE char *name = xstrdup(json_get_text(entry, "name"));
    struct entry_search found;
    for (unsigned number = 2;; number++) {
        if (!search_for(text, entry, &found))
            return NULL;
        if (!found.start || found.same_command || (chosen && found.is_ours))
            break;
        if (chosen) {
            *fault = "has an entry of that name which is not ours";
            return NULL;
        }
        AUTO_FREE char *numbered = xformat("%s (%u)", name, number);
        json_set_text(entry, "name", numbered);
    }
    AUTO_FREE char *dumped = json_dumps(entry, JSON_INDENT(4));
    AUTO_FREE char *added = SWAPPED(dumped, "\n", line_end);
    return found.start ? xformat("%.*s%s%s", (int)(found.start - text), text, added, found.end)
                       : xformat("%.*s%s%s%s%s", (int)(found.list - text), text, line_end, added,
                                 found.has_entries ? "," : "", found.list);
}
