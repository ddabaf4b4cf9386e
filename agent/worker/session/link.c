#include "link.h"

#include <errno.h>

#include "base/text.h"

enum { LAST_WORDS = 1024, KEPT_LIMIT = 2 << 20, PIECE = 32 * 1024 };

void link_init(struct server_link *link, struct loop *loop, struct cleanup *cleanup) {
    *link = (struct server_link){.loop = loop,
                                 .cleanup = cleanup,
                                 .messages = -1,
                                 .status = -1,
                                 .fifos = NO_FIFOS,
                                 .terminal = NO_TERMINAL,
                                 .dial = DIAL_NONE,
                                 .from_server.has_runs = true};
}

void link_send_to_gdb(struct server_link *link, struct buffer *packets) {
    if (link->board_gdb)
        buffer_add(&link->to_board_gdb, packets->data, packets->length);
    else
        frame_add(&link->loop->to_agent, FRAME_DATA, packets->data, packets->length);
    buffer_free(packets);
}

void link_tell_relay(struct server_link *link, const char *name, char *text) {
    struct buffer notice = {0};
    rsp_add_notice(&notice, RSP_OURS "%s%s", name, text ? text : "");
    link_send_to_gdb(link, &notice);
    free(text);
}

/* Until the server answers, what comes on the terminal is from the program's start, and may say why that failed. */
void link_add_output(struct server_link *link, const char *data, size_t length, bool from_server) {
    if (!length)
        return;
    if (from_server || link->state != SERVER_ANSWERS)
        buffer_add(&link->last_words, data, length);
    buffer_drop(&link->last_words, link->last_words.length - min_size(link->last_words.length, LAST_WORDS));
    if (link->board_gdb)
        (link->is_held && !from_server ? stdio_print : stdio_say)(link->board_gdb, data, length);
    else
        frame_add(&link->loop->to_agent, FRAME_OUTPUT, data, length);
    if (link->relay.present)
        link_tell_relay(link, "output:", hex_encode(data, length));
}

bool link_read_terminal(struct server_link *link) {
    AUTO_BUFFER struct buffer text = {0};
    if (link->terminal.master < 0 || !link_has_room(link) ||
        buffer_read(link->keeps_output ? &link->early_output : &text, link->terminal.master) <= 0)
        return false;
    link_add_output(link, text.data, text.length, false);
    return true;
}

bool link_has_room(const struct server_link *link) {
    return link->early_output.length < KEPT_LIMIT;
}

void link_release_output(struct server_link *link) {
    struct buffer *early = &link->early_output;
    link->keeps_output = false;
    for (size_t length = 0; (length = min_size(early->length, PIECE)); buffer_drop(early, length))
        link_add_output(link, early->data, length, false);
}

void link_give_advice(struct server_link *link) {
    AUTO_FREE char *advice = TAKE(link->advice);
    if (advice)
        link_add_output(link, advice, strlen(advice), false);
}

bool link_read_messages(struct server_link *link) {
    static const char *const chatter[] = {"Remote debugging using stdio\n", "stdin/stdout redirected\n"};
    AUTO_BUFFER struct buffer text = {0};
    ssize_t count = link->messages < 0 ? 0 : buffer_read(&text, link->messages);
    if (count <= 0 && count != -EAGAIN)
        closep(&link->messages);
    for (size_t i = 0; count > 0 && i < COUNT(chatter); i++) {
        char *line = memmem(text.data, text.length, chatter[i], strlen(chatter[i]));
        if (line) {
            text.length -= strlen(chatter[i]);
            memmove(line, line + strlen(chatter[i]), text.length - (size_t)(line - text.data));
        }
    }
    link_add_output(link, text.data, text.length, true);
    return count > 0;
}

/* Bounded, because another process of the session may print without end. */
void link_drain(struct server_link *link) {
    for (int i = 0; i < 32 && link_read_terminal(link); i++)
        continue;
    for (int i = 0; i < 4 && link_read_messages(link); i++)
        continue;
}
