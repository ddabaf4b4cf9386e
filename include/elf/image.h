/* One ELF file: what the loader and the debugger will want from it. */
#pragma once

#include "base/strv.h"
#include "elf/fatbin.h"

struct image {
    enum { IMAGE_UNREADABLE, IMAGE_NOT_ELF, IMAGE_GARBLED, IMAGE_SOUND } state;
    const char *fault; /* for any other state than sound */
    char *path;
    unsigned machine; /* EM_* */
    bool wide;        /* 64 bits */
    bool loadable;    /* a program or a shared library */
    char *interpreter, *soname, *rpath, *runpath;
    struct strv needed;
    struct strv versions_needed; /* "libc.so.6 GLIBC_2.34" */
    struct strv versions_defined;
    bool debug_info;
    char *debug_link, *build_id;
    struct device_code device;
};

/* Takes what file_open() gave for that path. Its device code is read only on request. */
void image_read(int file, const char *path, bool with_device_code, struct image *image);
void image_free(struct image *image);
#define AUTO_IMAGE CLEANUP(image_free)
const char *machine_name(unsigned machine);
