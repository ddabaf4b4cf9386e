#include "launch_json.h"

#include <string.h>

#include "base/text.h"

#define INDENT "        "

struct token {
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
static bool advance(struct token *token) {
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
static bool takes_key(struct token *token, int depth, const char *quoted) {
    return token->depth == depth && after_prefix(token->start, quoted) && *skip_space(token->end) == ':' &&
           advance(token) && advance(token);
}

static bool has_name(const struct token *value, const json_t *entry) {
    AUTO_JSON json_t *name = json_loadb(value->start, (size_t)(value->end - value->start), JSON_DECODE_ANY, NULL);
    return streq(json_string_value(name), json_get_text(entry, "name"));
}

char *launch_json_add(const char *text, const json_t *entry) {
    const char *line_end = strstr(text, "\r\n") ? "\r\n" INDENT : "\n" INDENT;
    AUTO_FREE char *dumped = json_dumps(entry, JSON_INDENT(4));
    AUTO_FREE char *added = SWAPPED(dumped, "\n", line_end);
    struct token token = {.end = text};
    while (advance(&token) && !takes_key(&token, 1, "\"configurations\""))
        continue;
    if (*token.start != '[')
        return NULL;
    const char *list = token.end;
    const char *element = NULL;
    bool same = false;
    while (advance(&token) && !(token.depth == 2 && *token.start == ']')) {
        if (token.depth == 3 && *token.start == '{')
            element = token.start;
        else if (takes_key(&token, 3, "\"name\""))
            same = has_name(&token, entry);
        else if (token.depth == 3 && *token.start == '}' && same && element)
            return xformat("%.*s%s%s", (int)(element - text), text, added, token.end);
    }
    return *token.start ? xformat("%.*s%s%s%s%s", (int)(list - text), text, line_end, added, element ? "," : "", list)
                        : NULL;
}
