#include "mi.h"

#include <string.h>

#include "base/text.h"

bool mi_is_asked(const struct strv *gdb_args) {
    STRV_FOREACH(word, *gdb_args) {
        const char *name = after_prefix(*word + (after_prefix(*word, "--") != NULL), "-i");
        name = after_prefix(name, "nterpreter") ? after_prefix(name, "nterpreter") : name;
        if (after_prefix(name, "=mi") || (streq(name, "") && after_prefix(word[1], "mi")))
            return true;
    }
    return false;
}

void mi_pass_commands(struct buffer *in, struct buffer *out) {
    static const char *const of_host[] = {"-file-exec-and-symbols ", "-environment-cd ", "-inferior-tty-set "};
    for (const char *end = NULL; in->length && (end = memchr(in->data, '\n', in->length));
         buffer_drop(in, (size_t)(end + 1 - in->data))) {
        size_t token = strspn(in->data, "0123456789");
        bool dropped = false;
        for (size_t i = 0; i < COUNT(of_host); i++)
            dropped |= after_prefix(in->data + token, of_host[i]) != NULL;
        /* No library is loaded yet, and not every IDE asks for a breakpoint that can wait for one. */
        const char *place = after_prefix(in->data + token, "-break-insert ");
        /* MI's own options, --thread and --frame, must come first. */
        place = after_prefix(place, "--thread") || after_prefix(place, "--frame") ? NULL : place;
        const char *rest = dropped ? end : place ? place : in->data + token;
        buffer_add(out, in->data, token);
        buffer_add_text(out, dropped ? "-list-features" : place ? "-break-insert -f " : "");
        buffer_add(out, rest, (size_t)(end + 1 - rest));
    }
}

static void add_quoted(struct buffer *out, const char *data, size_t length) {
    buffer_add_char(out, '"');
    for (const unsigned char *at = (const unsigned char *)data; at < (const unsigned char *)data + length; at++)
        if (*at == '\n' || *at == '"' || *at == '\\')
            buffer_format(out, "\\%c", *at == '\n' ? 'n' : *at);
        else if (*at < ' ')
            buffer_format(out, "\\%03o", *at);
        else
            buffer_add_char(out, *at);
    buffer_add_text(out, "\"\n");
}

void mi_add_output(struct buffer *out, const char *data, size_t length) {
    buffer_add_char(out, '@');
    add_quoted(out, data, length);
}

void mi_refuse(const char *message) {
    AUTO_BUFFER struct buffer quoted = {0};
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    add_quoted(&quoted, message, strlen(message));
    while (puts("(gdb) ") >= 0 && fflush(stdout) == 0 && getline(&line, &room, stdin) > 0 && !strstr(line, "-gdb-exit"))
        printf("%.*s^error,msg=%s", (int)strspn(line, "0123456789"), line, quoted.data);
}
