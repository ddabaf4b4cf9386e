#include "exchange.h"

#include <string.h>

struct running {
    const struct exchange *exchange;
    struct archive_writer writer;
    struct archive_reader reader;
    int more;
};

static size_t give(char *out, size_t size, size_t count, void *context) {
    struct running *running = context;
    struct buffer *packed = &running->writer.packed;
    while (!packed->length && running->more > 0)
        running->more = archive_fill(&running->writer, running->exchange->produce, running->exchange->context);
    size_t length = min_size(size * count, packed->length);
    memcpy(out, buffer_text(packed), length);
    buffer_drop(packed, length);
    return length;
}

static bool take(void *context, const char *data, size_t length) {
    struct running *running = context;
    struct frame frame;
    int r = 0;
    buffer_add(&running->reader.packed, data, length);
    while ((r = archive_take(&running->reader, &frame)) > 0)
        if (!running->exchange->take(running->exchange->context, &frame))
            return false;
    return r == 0;
}

int exchange_run(struct client *client, const struct exchange *exchange) {
    struct running running = {.exchange = exchange, .more = 1};
    AUTO_JSON json_t *done = client_call(client, &(struct call){.method = exchange->method,
                                                                .path = exchange->path,
                                                                .source = give,
                                                                .sink = take,
                                                                .context = &running,
                                                                .progress = exchange->progress,
                                                                .seconds = PATIENT_SECONDS,
                                                                .repeats = true,
                                                                .expected = exchange->expected});
    archive_writer_free(&running.writer);
    archive_reader_free(&running.reader);
    return done ? 0 : -1;
}
