/* What libFuzzer calls. Each target aborts when a promise of its parser does not hold. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool promise) {
    if (!promise)
        abort();
}
