#include "base/saved.h"
#include "fuzz.h"
#include "probe/cuda.h"
#include "probe/debugger.h"
#include "probe/loader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(board_free) struct board_facts board = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_STRV struct strv paths = {0};
    AUTO_FREE char *text = saved_decode((const char *)data, size);
    buffer_add(&bytes, data, size);
    board_read_compatible(&board, (const char *)data, size);
    loader_search_cache(&bytes, "libcuda.so.1", &paths);
    if (text) {
        struct toolkit toolkit = {0};
        require(board_read_release(&board, text) == (board.l4t.parts == 3));
        require(toolkit_read_version(&toolkit, text) == (toolkit.version.parts == 2));
        board_read_boot_control(&board, text);
        traits_read(text);
    }
    return 0;
}
