#include "base/settings.h"

#include <ctype.h>

#include "base/text.h"

static char *bare_value(char *value) {
    value = trim(value);
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (closing) {
        char *rest = trim(closing + 1);
        if (*rest && *rest != '#')
            return value;
        *closing = '\0';
        return value + 1;
    }
    for (char *at = value; *at; at++)
        if (*at == '#' && (at == value || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            break;
        }
    return trim(value);
}

char *settings_parse(const char *text, setting_handler handle, void *context) {
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    for (unsigned number = 1; rest; number++) {
        char *value = trim(strsep(&rest, "\n"));
        if (!*value || *value == '#' || *value == ';')
            continue;
        AUTO_FREE char *line = xstrdup(value);
        char *key = trim(strsep(&value, "="));
        for (char *at = key; *at; at++)
            *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
        const char *fault = value ? handle(context, key, bare_value(value)) : "expected 'name = value'";
        if (fault)
            return xformat("%u: %s: %.200s", number, fault, line);
    }
    return NULL;
}

int settings_boolean(const char *text) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return (int)(i % 2);
    return -1;
}
