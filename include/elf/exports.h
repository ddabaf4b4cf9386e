/* The symbols that a shared library exports. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives each name's offset from where the library is loaded, or 0. */
void exports_find(int fd, const char *const *names, size_t count, uint64_t *offsets);
