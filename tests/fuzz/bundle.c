#include "wire/bundle.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER struct buffer in = {0};
    struct bundle_reader reader = {0};
    struct bundle_event event;
    uint64_t owed = 0;
    buffer_add(&in, data, size);
    while (bundle_take(&reader, &in, &event) > 0) {
        owed += event.size - event.length;
        require(event.whole == (owed == 0) && !strchr(event.stamp, '/'));
    }
    return 0;
}
