#include "elf/fatbin.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t relocatable = 0; relocatable < 2; relocatable++) {
        struct device_code code = {0};
        fatbin_read(&code, data, size, data, relocatable * size);
        free(code.images.items);
    }
    return 0;
}
