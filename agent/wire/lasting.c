#include "wire/lasting.h"

#include <endian.h>
#include <string.h>

enum { PIECE = 16000, QUEUE = 8 * PIECE, ACKNOWLEDGE_EACH = 2 * PIECE };

static void add_frame(struct buffer *wire, enum frame_type type, uint64_t place, const char *data, size_t length) {
    char payload[sizeof place + PIECE];
    memcpy(payload, &(uint64_t){htobe64(place)}, sizeof place);
    memcpy(payload + sizeof place, data, length);
    frame_add(wire, type, payload, sizeof place + length);
}

static void acknowledge(struct lasting *stream, struct buffer *wire) {
    add_frame(wire, LASTING_ACK, stream->acknowledged = stream->received, "", 0);
}

void lasting_restart(struct lasting *stream, struct buffer *wire) {
    stream->sent = stream->start;
    stream->said_end = false;
    acknowledge(stream, wire);
}

size_t lasting_unsent(const struct lasting *stream) {
    return stream->start + stream->kept.length - stream->sent;
}

void lasting_write(struct lasting *stream, struct buffer *wire) {
    if (stream->received - stream->acknowledged >= ACKNOWLEDGE_EACH)
        acknowledge(stream, wire);
    for (size_t length = 0; wire->length < QUEUE && (length = min_size(lasting_unsent(stream), PIECE));
         stream->sent += length)
        add_frame(wire, LASTING_DATA, stream->sent, stream->kept.data + (stream->sent - stream->start), length);
    if (stream->ends && !stream->said_end && (stream->said_end = !lasting_unsent(stream)))
        add_frame(wire, LASTING_END, stream->sent, "", 0);
}

static bool take_frame(struct lasting *stream, const struct frame *frame, struct buffer *in) {
    uint64_t place = 0;
    if (frame->length < sizeof place)
        return false;
    memcpy(&place, frame->data, sizeof place);
    place = be64toh(place);
    if (frame->type == LASTING_ACK && place >= stream->start && place - stream->start <= stream->kept.length) {
        buffer_drop(&stream->kept, place - stream->start);
        stream->start = place;
        stream->sent = place > stream->sent ? place : stream->sent;
        return true;
    }
    if ((frame->type != LASTING_DATA && frame->type != LASTING_END) || place > stream->received)
        return false;
    size_t known = sizeof place + min_size(stream->received - place, frame->length - sizeof place);
    buffer_add(in, frame->data + known, frame->length - known);
    stream->received += frame->length - known;
    stream->other_ended |= frame->type == LASTING_END;
    return true;
}

bool lasting_read(struct lasting *stream, struct buffer *wire, struct buffer *in) {
    struct frame frame;
    int r = 0;
    while ((r = frame_take(wire, &frame)) > 0 && take_frame(stream, &frame, in))
        continue;
    return r == 0;
}

void lasting_free(struct lasting *stream) {
    buffer_free(&stream->kept);
    *stream = (struct lasting){0};
}
