#include "wire/frame.h"

#include <arpa/inet.h>

#include "base/io.h"

void frame_add(struct buffer *out, enum frame_type type, const void *data, size_t length) {
    uint32_t size = htonl((uint32_t)length);
    buffer_add_char(out, (int)type);
    buffer_add(out, &size, sizeof size);
    buffer_add(out, data, length);
}

void frame_add_json(struct buffer *out, enum frame_type type, const json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    frame_add(out, type, text, text ? strlen(text) : 0);
}

int frame_write(int fd, enum frame_type type, const void *data, size_t length) {
    AUTO_BUFFER struct buffer out = {0};
    frame_add(&out, type, data, length);
    return write_all(fd, out.data, out.length);
}

int frame_take(struct buffer *in, struct frame *frame) {
    uint32_t size = 0;
    if (in->length < FRAME_HEADER)
        return 0;
    memcpy(&size, in->data + 1, sizeof size);
    size = ntohl(size);
    if (size > FRAME_LIMIT)
        return -1;
    if (in->length - FRAME_HEADER < size)
        return 0;
    *frame = (struct frame){in->data[0], in->data + FRAME_HEADER, size};
    buffer_drop(in, FRAME_HEADER + size);
    return 1;
}
