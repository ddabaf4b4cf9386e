#include "archives.h"

#include <errno.h>

enum { PIECE = 256 * 1024 };

int archives_read(struct worker *worker, struct archive_reader *reader, struct frame *frame) {
    int r = 0;
    while ((r = archive_take(reader, frame)) == 0) {
        if (!worker_read(worker, frame))
            return -ECONNRESET;
        if (frame->type == FRAME_DONE)
            return reader->packed.length || reader->plain.length ? -EBADMSG : 0;
        buffer_add(&reader->packed, frame->data, frame->length);
    }
    return r < 0 ? -EBADMSG : 1;
}

int archives_write(archive_producer produce, void *context) {
    AUTO_ARCHIVE_WRITER struct archive_writer writer = {0};
    int r = 1;
    while (r > 0) {
        r = archive_fill(&writer, produce, context);
        for (size_t length = 0; (length = min_size(writer.packed.length, PIECE)); buffer_drop(&writer.packed, length))
            if (frame_write(AGENT_FD, FRAME_DATA, writer.packed.data, length) < 0)
                return 1;
    }
    return r < 0;
}
