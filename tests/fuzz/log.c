#include "fuzz.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_SCANNER struct sign_scanner whole = {0};
    AUTO_SCANNER struct sign_scanner split = {0};
    if (size < 2)
        return 0;
    size_t cut = 1 + data[size - 1] % (size - 1);
    signs_scan(&whole, (const char *)data, size);
    signs_scan(&whole, NULL, 0);
    signs_scan(&split, (const char *)data, cut);
    signs_scan(&split, (const char *)data + cut, size - cut);
    signs_scan(&split, NULL, 0);
    for (size_t i = 0; i < whole.patterns.count; i++)
        require(whole.patterns.items[i].count == split.patterns.items[i].count);
    json_decref(explanation_make(&whole, NULL));
    return 0;
}
