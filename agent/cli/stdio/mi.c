#include "mi.h"

#include <string.h>

#include "base/text.h"
#include "probe/traits.h"

bool mi_is_asked(const struct strv *gdb_args) {
    STRV_FOREACH(word, *gdb_args) {
        const char *name = after_prefix(*word + (after_prefix(*word, "--") != NULL), "-i");
        name = after_prefix(name, "nterpreter") ? after_prefix(name, "nterpreter") : name;
        if (after_prefix(name, "=mi") || (streq(name, "") && after_prefix(word[1], "mi")))
            return true;
    }
    return false;
}

static bool has_begun;

static bool starts_with_any(const char *command, const char *starts) {
    bool found = false;
    FOREACH_IN(start, strv_of(starts, "|"))
        found |= after_prefix(command, start) != NULL;
    return found;
}

/* gdb refuses to set a mode once it has a process, even the one that it is in. */
static bool is_seen_to(const struct mi_commands *commands, const char *command) {
    return starts_with_any(command, "-file-exec-and-symbols |-environment-cd |-inferior-tty-set ") ||
           (commands->attaches &&
            starts_with_any(command, "-gdb-set non-stop off|-gdb-set mi-async on|-gdb-set target-async on"));
}

void mi_pass_commands(struct mi_commands *commands, struct buffer *out) {
    struct buffer *in = &commands->in;
    for (const char *end = NULL; in->length && (end = memchr(in->data, '\n', in->length));
         buffer_drop(in, (size_t)(end + 1 - in->data))) {
        size_t token = strspn(in->data, "0123456789");
        bool resumes = commands->launches && after_prefix(in->data + token, "-exec-run");
        bool dropped = resumes || is_seen_to(commands, in->data + token);
        commands->launches &= !resumes;
        commands->launches |= commands->attaches && after_prefix(in->data + token, "-file-exec-and-symbols ");
        has_begun = true;
        /* No library is loaded yet, and not every IDE asks for a breakpoint that can wait for one. */
        const char *place = after_prefix(in->data + token, "-break-insert ");
        /* MI's own options, --thread and --frame, must come first. */
        place = after_prefix(place, "--thread") || after_prefix(place, "--frame") ? NULL : place;
        const char *rest = dropped ? end : place ? place : in->data + token;
        buffer_add(out, in->data, token);
        buffer_add_text(out, resumes   ? "-exec-continue"
                             : dropped ? "-list-features"
                             : place   ? "-break-insert -f "
                                       : "");
        buffer_add(out, rest, (size_t)(end + 1 - rest));
    }
}

void mi_pass_records(struct buffer *in, struct buffer *out) {
    size_t done = 0;
    for (const char *end = NULL; done < in->length && (end = memchr(in->data + done, '\n', in->length - done));
         done = (size_t)(end + 1 - in->data))
        if (!after_prefix(in->data + done, "&\"" ATTACH_NOISE))
            buffer_add(out, in->data + done, (size_t)(end + 1 - in->data) - done);
    buffer_drop(in, done);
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
    for (bool left = has_begun;
         !left && puts("(gdb) ") >= 0 && fflush(stdout) == 0 && getline(&line, &room, stdin) > 0;) {
        left = strstr(line, "-gdb-exit");
        printf("%.*s^%s%s", (int)strspn(line, "0123456789"), line,
               left ? "exit\n" : "error,msg=", left ? "" : quoted.data);
    }
}
