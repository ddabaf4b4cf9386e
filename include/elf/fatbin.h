/* The device code that nvcc puts into an ELF file. */
#pragma once

#include "base/memory.h"
#include "base/version.h"

/* One kernel image: a cubin, or PTX that the driver compiles. */
struct device_image {
    unsigned unit; /* images of one source file share it */
    int sm;
    bool ptx;
    enum { TARGET_ONWARD, TARGET_FAMILY, TARGET_EXACT } target; /* sm_90, sm_100f, sm_90a */
    bool debug, line_info;
    struct version toolkit; /* the CUDA release that built it, as far as it shows */
};

struct device_code {
    VEC(struct device_image) images;
    unsigned units;
    bool garbled;
};

/* Adds a section's images. `may_have_stub` is for .nv_fatbin in a file without relocatable device code: there the
 * linker puts an empty cubin first, for an architecture of its own choice. */
void fatbin_read(struct device_code *code, const unsigned char *data, size_t length, bool may_have_stub);
