#include "launch_json.h"

#include <string.h>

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

static bool is_value(const struct json_token *value, const char *wanted) {
    AUTO_JSON json_t *text = json_loadb(value->start, (size_t)(value->end - value->start), JSON_DECODE_ANY, NULL);
    return streq(json_string_value(text), wanted);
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
    bool has_entries, same_command;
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
            search->same_command = same_name = false;
        } else if (takes_key(&token, 3, "\"name\"")) {
            same_name = is_value(&token, json_get_text(entry, "name"));
        } else if (token.depth == 3 && *token.start == '}' && same_name && element) {
            search->start = element;
            search->end = token.end;
            return true;
        } else if (*token.start == '"') {
            search->same_command |= is_value(&token, command_of(entry));
        }
    }
    return *token.start;
}

char *launch_json_add(const char *text, json_t *entry) {
    const char *line_end = strstr(text, "\r\n") ? "\r\n" INDENT : "\n" INDENT;
    AUTO_FREE char *name = xstrdup(json_get_text(entry, "name"));
    struct entry_search found;
    for (unsigned number = 2;; number++) {
        if (!search_for(text, entry, &found))
            return NULL;
        if (!found.start || found.same_command)
            break;
        AUTO_FREE char *numbered = xformat("%s (%u)", name, number);
        json_set_text(entry, "name", numbered);
    }
    AUTO_FREE char *dumped = json_dumps(entry, JSON_INDENT(4));
    AUTO_FREE char *added = SWAPPED(dumped, "\n", line_end);
    return found.start ? xformat("%.*s%s%s", (int)(found.start - text), text, added, found.end)
                       : xformat("%.*s%s%s%s%s", (int)(found.list - text), text, line_end, added,
                                 found.has_entries ? "," : "", found.list);
}
