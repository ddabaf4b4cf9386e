#include "archive/archive.h"

#include <string.h>
#include <time.h>

enum { BLOCK = 1 << 20, LEVEL = 3, LINGER_US = 5000, WINDOW_US = 200000 };

static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The link's speed shows only while it is the slower of the two, so an idle link gets a trial without compression. */
static void choose(struct archive_writer *writer) {
    if (writer->waited + writer->worked < WINDOW_US || !writer->bytes)
        return;
    if (writer->raw)
        writer->link_cost = (double)writer->waited / (double)writer->bytes;
    else
        writer->compress_cost = (double)writer->worked / (double)writer->bytes;
    writer->raw = (writer->raw || writer->waited < writer->worked) && writer->link_cost < writer->compress_cost;
    writer->waited = writer->worked = 0;
    writer->bytes = 0;
}

static void pack(struct archive_writer *writer, size_t length) {
    AUTO_FREE char *small = xrealloc(NULL, length);
    if (!writer->context && !(writer->context = ZSTD_createCCtx()))
        abort();
    /* It fails for what would not shrink. */
    size_t size =
        writer->raw ? 0 : ZSTD_compressCCtx(writer->context, small, length, writer->plain.data, length, LEVEL);
    if (writer->raw || ZSTD_isError(size))
        frame_add(&writer->packed, BLOCK_RAW, writer->plain.data, length);
    else
        frame_add(&writer->packed, BLOCK_ZSTD, small, size);
    buffer_drop(&writer->plain, length);
    writer->bytes += length;
}

int archive_fill(struct archive_writer *writer, archive_producer produce, void *context) {
    int64_t start = now_us();
    int r = 1;
    writer->waited += writer->left_at ? start - writer->left_at : 0;
    choose(writer);
    /* A delta comes slowly, and the reader can work on its start meanwhile. */
    while (r > 0 && writer->plain.length < BLOCK && (!writer->plain.length || now_us() < start + LINGER_US))
        r = produce(context, &writer->plain);
    start = now_us();
    while (writer->plain.length)
        pack(writer, min_size(writer->plain.length, BLOCK));
    writer->left_at = now_us();
    writer->worked += writer->left_at - start;
    return r;
}

void archive_writer_free(struct archive_writer *writer) {
    buffer_free(&writer->plain);
    buffer_free(&writer->packed);
    ZSTD_freeCCtx(writer->context);
}

static bool unpack(struct archive_reader *reader, const struct frame *block) {
    if (block->type == BLOCK_RAW) {
        buffer_add(&reader->plain, block->data, block->length);
        return true;
    }
    AUTO_FREE char *large = xrealloc(NULL, BLOCK);
    if (!reader->context && !(reader->context = ZSTD_createDCtx()))
        abort();
    size_t size = ZSTD_decompressDCtx(reader->context, large, BLOCK, block->data, block->length);
    if (block->type != BLOCK_ZSTD || ZSTD_isError(size))
        return false;
    buffer_add(&reader->plain, large, size);
    return true;
}

int archive_take(struct archive_reader *reader, struct frame *frame) {
    int r = 0;
    while ((r = frame_take(&reader->plain, frame)) == 0 && (r = frame_take(&reader->packed, frame)) > 0)
        if (!unpack(reader, frame))
            return -1;
    return r;
}

void archive_reader_free(struct archive_reader *reader) {
    buffer_free(&reader->packed);
    buffer_free(&reader->plain);
    ZSTD_freeDCtx(reader->context);
}
