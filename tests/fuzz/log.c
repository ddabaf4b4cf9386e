#include "fuzz.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct sign_scanner whole = {0};
    struct sign_scanner split = {0};
    if (size < 2)
        return 0;
    size_t cut = 1 + data[size - 1] % (size - 1);
    signs_scan(&whole, (const char *)data, size);
    signs_scan(&whole, NULL, 0);
    signs_scan(&split, (const char *)data, cut);
    signs_scan(&split, (const char *)data + cut, size - cut);
    signs_scan(&split, NULL, 0);
    require(memcmp(whole.counts, split.counts, sizeof whole.counts) == 0);
    json_decref(explanation_make(&whole, NULL));
    return 0;
}
