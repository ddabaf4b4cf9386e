#include "archive/archive.h"

#include <string.h>

#include "base/io.h"

enum { BLOCK = 1 << 20, LEVEL = 1, LINGER_MS = 5 };

static void pack(struct archive_writer *writer, size_t length) {
    AUTO_FREE char *small = xrealloc(NULL, length);
    if (!writer->context && !(writer->context = ZSTD_createCCtx()))
        abort();
    /* It fails for what would not shrink. */
    size_t size = ZSTD_compressCCtx(writer->context, small, length, writer->plain.data, length, LEVEL);
    if (ZSTD_isError(size))
        frame_add(&writer->packed, BLOCK_RAW, writer->plain.data, length);
    else
        frame_add(&writer->packed, BLOCK_ZSTD, small, size);
    buffer_drop(&writer->plain, length);
}

int archive_fill(struct archive_writer *writer, archive_producer produce, void *context) {
    int64_t deadline = now_ms() + LINGER_MS;
    int r = 1;
    /* A delta comes slowly, and the reader can work on its start meanwhile. */
    while (r > 0 && writer->plain.length < BLOCK && (!writer->plain.length || now_ms() < deadline))
        r = produce(context, &writer->plain);
    while (writer->plain.length)
        pack(writer, min_size(writer->plain.length, BLOCK));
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
