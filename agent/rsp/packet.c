#include "rsp/packet.h"

#include "base/text.h"

static size_t span_until(const struct buffer *in, size_t from, const char *stops) {
    size_t at = from;
    while (at < in->length && (!in->data[at] || !strchr(stops, in->data[at])))
        at++;
    return at;
}

static void expand(struct rsp_reader *reader, const char *data, size_t length) {
    struct buffer *body = &reader->body;
    const char *end = data + length;
    while (data < end) {
        const char *star = reader->has_runs ? memchr(data, '*', (size_t)(end - data)) : NULL;
        buffer_add(body, data, (size_t)((star ? star : end) - data));
        if (!star || star + 1 == end || !body->length)
            return;
        char run[256];
        size_t count = (unsigned char)star[1] > 29 ? (unsigned char)star[1] - 29U : 0;
        memset(run, body->data[body->length - 1], count);
        buffer_add(body, run, body->length < RSP_LIMIT ? count : 0);
        data = star + 2;
    }
}

/* The length of the item at a '$' or '%', or 0 when more must come. What cannot be a packet is noise. */
static size_t take_framed(struct rsp_reader *reader, struct rsp_item *item) {
    const struct buffer *in = &reader->in;
    const char *hash = memchr(in->data, '#', in->length);
    size_t end = hash ? (size_t)(hash - in->data) : in->length;
    const char *restart = memchr(in->data + 1, '$', end - 1);
    if (restart)
        return (size_t)(restart - in->data);
    if (end > RSP_LIMIT)
        return end;
    if (end + 3 > in->length)
        return 0;
    item->kind = in->data[0] == '$' ? RSP_PACKET : RSP_NOTICE;
    expand(reader, in->data + 1, end - 1);
    return end + 3;
}

bool rsp_take(struct rsp_reader *reader, struct rsp_item *item) {
    struct buffer *in = &reader->in;
    if (!in->length)
        return false;
    buffer_clear(&reader->body);
    buffer_add(&reader->body, "", 0);
    *item = (struct rsp_item){.kind = RSP_NOISE, .raw = in->data, .raw_length = 1};
    char first = in->data[0];
    bool in_noise = reader->in_noise;
    reader->in_noise = false;
    if (first == '$' || (first == '%' && !in_noise)) {
        item->raw_length = take_framed(reader, item);
    } else if ((first == '+' || first == '-') && !in_noise) {
        item->kind = RSP_ACK;
    } else if (first == '\003') {
        item->kind = RSP_INTERRUPT;
    } else {
        /* Older servers print warnings into the stream. A '+' or '-' within such a line is no acknowledgement. */
        item->raw_length = span_until(in, 0, "\n$\003");
        reader->in_noise = item->raw_length == in->length;
        item->raw_length += item->raw_length < in->length && in->data[item->raw_length] == '\n';
    }
    item->body = reader->body.data;
    item->body_length = reader->body.length;
    buffer_drop(in, item->raw_length);
    return item->raw_length > 0;
}

void rsp_reader_free(struct rsp_reader *reader) {
    buffer_free(&reader->in);
    buffer_free(&reader->body);
}

const char *rsp_packet(const struct rsp_item *item, const char *prefix) {
    return item->kind == RSP_PACKET ? after_prefix(item->body, prefix) : NULL;
}

const char *rsp_notice(const struct rsp_item *item, const char *prefix) {
    return item->kind == RSP_NOTICE ? after_prefix(item->body, prefix) : NULL;
}

static void add_framed(struct buffer *out, char start, const char *body, size_t length) {
    unsigned char sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += (unsigned char)body[i];
    buffer_add_char(out, start);
    buffer_add(out, body, length);
    buffer_format(out, "#%02x", sum);
}

void rsp_add_packet(struct buffer *out, const char *format, ...) {
    AUTO_FREE char *body = FORMATTED(format);
    add_framed(out, '$', body, strlen(body));
}

void rsp_add_notice(struct buffer *out, const char *format, ...) {
    AUTO_FREE char *body = FORMATTED(format);
    add_framed(out, '%', body, strlen(body));
}

void rsp_add_binary(struct buffer *out, const char *prefix, const char *data, size_t length) {
    AUTO_BUFFER struct buffer body = {0};
    buffer_add_text(&body, prefix);
    for (size_t i = 0; i < length; i++) {
        bool special = data[i] && strchr("#$}*", data[i]);
        if (special)
            buffer_add_char(&body, '}');
        buffer_add_char(&body, special ? data[i] ^ 0x20 : data[i]);
    }
    add_framed(out, '$', body.data, body.length);
}

void rsp_unescape(struct buffer *out, const char *data, size_t length) {
    for (size_t i = 0; i < length; i++)
        buffer_add_char(out, data[i] == '}' && i + 1 < length ? data[++i] ^ 0x20 : data[i]);
}
