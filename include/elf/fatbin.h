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

/* Reads .nv_fatbin and __nv_relfatbin. Either may be empty. */
void fatbin_read(struct device_code *code, const unsigned char *linked, size_t linked_length,
                 const unsigned char *relocatable, size_t relocatable_length);
