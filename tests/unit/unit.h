/* cmocka, with the headers that it wants first, and a seeded generator. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* A number below `bound`. xorshift, so that a seed means the same on every machine. */
static inline unsigned chance(uint64_t *seed, unsigned bound) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return (unsigned)(*seed >> 20) % bound;
}
