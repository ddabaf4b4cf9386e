/* A cubin, as it is once loaded. */
#pragma once

#include "../message.h"
#include "base/buffer.h"

struct module {
    struct buffer image; /* relocated, which is how the debugger needs it */
    uint64_t start, end; /* the addresses of its code */
};

/* Gives the code addresses from `start` on. */
struct module module_load(const char *cubin, size_t size, uint64_t start);
/* A kernel's address, or 0. */
uint64_t module_find_kernel(const struct module *module, const char *name, struct parameters *parameters);
/* The code at an address, or null. */
const char *module_code(const struct module *module, uint64_t address, size_t size);
