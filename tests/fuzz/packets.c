#include "fuzz.h"
#include "rsp/libraries.h"
#include "rsp/symbols.h"
#include "rsp/tracker.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(rsp_reader_free) struct rsp_reader reader = {.has_runs = size % 2};
    struct tracker tracker = {0};
    struct rsp_item item;
    size_t taken = 0;
    buffer_add(&reader.in, data, size);
    while (rsp_take(&reader, &item)) {
        CLEANUP(symbols_free) struct symbols symbols = {0};
        AUTO_STRV struct strv names = {0};
        AUTO_BUFFER struct buffer document = {0};
        AUTO_BUFFER struct buffer copy = {0};
        require(memcmp(item.raw, data + taken, item.raw_length) == 0);
        taken += item.raw_length;
        tracker_from_server(&tracker, &item);
        tracker_from_gdb(&tracker, &item);
        symbols_parse(&symbols, item.body);
        rsp_unescape(&document, item.body, item.body_length);
        library_list_names(buffer_text(&document), &names);
        library_list_rename(buffer_text(&document), &names, &copy);
    }
    require(taken + reader.in.length == size);
    return 0;
}
