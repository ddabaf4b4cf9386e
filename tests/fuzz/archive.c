#include "archive/archive.h"
#include "archive/content.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_ARCHIVE_READER struct archive_reader reader = {0};
    AUTO_ENTRY struct entry entry = {0};
    CLEANUP(signature_free) struct signature signature = {0};
    CLEANUP(incoming_drop) struct incoming incoming = {0};
    buffer_add(&reader.packed, data, size);
    for (struct frame frame; archive_take(&reader, &frame) > 0;)
        if (incoming.active) {
            require(!incoming_take(&incoming, &frame) || incoming.error || !incoming.left);
        } else if (entry_read(&frame, &entry)) {
            require(entry.mode <= ACCESSPERMS);
            incoming_begin(&incoming, NULL, &entry, NULL);
        } else {
            signature_read(&signature, frame.data, frame.length);
            signature_find(&signature, frame.data, frame.length);
        }
    return 0;
}
