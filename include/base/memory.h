/* Allocation and scope-bound cleanup. Allocation never fails: all that a peer can grow is capped, so running out of
 * memory means that the machine is lost, and the process aborts. */
#pragma once

#include <dirent.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLEANUP(function) __attribute__((cleanup(function), unused))
#define UNUSED __attribute__((unused))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Defines FUNCTIONp, for CLEANUP() on a pointer that may be null. */
#define DEFINE_CLEANUP(type, function) \
    static inline void function##p(type *pointer) { \
        if (*pointer) \
            function(*pointer); \
    }

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}
/* Closes a descriptor that may be -1, sets it to -1, and keeps errno. */
void closep(int *fd);
DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, fclose)

#define AUTO_FREE CLEANUP(freep)
#define AUTO_CLOSE CLEANUP(closep)
#define AUTO_DIR CLEANUP(closedirp)
#define AUTO_FILE CLEANUP(fclosep)

/* Move a value out of a variable, so that its cleanup does nothing. */
#define TAKE(pointer) \
    __extension__({ \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL; \
        taken; \
    })
static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

void *xzalloc(size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *pointer, size_t size) __attribute__((returns_nonnull));
/* Null gives null. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
char *xvformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0), returns_nonnull));
/* In a function that takes (format, ...): the text, allocated. */
#define FORMATTED(format) \
    __extension__({ \
        va_list arguments; \
        va_start(arguments, format); \
        char *formatted = xvformat(format, arguments); \
        va_end(arguments); \
        formatted; \
    })
#define FREE_ALL(...) free_all((void *[]){__VA_ARGS__}, COUNT(((void *[]){__VA_ARGS__})))
void free_all(void **pointers, size_t count);
/* Frees *slot and stores value, which it then owns. */
void replace(char **slot, char *value);

/* A growing array. VEC_ADD gives a zeroed element, and may move the others. */
#define VEC(type) \
    struct { \
        type *items; \
        size_t count; \
    }
#define AUTO_VEC AUTO_FREE
void *vec_grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));
#define VEC_ADD(vec) \
    ((vec).items = vec_grow((vec).items, (vec).count, sizeof(*(vec).items)), &(vec).items[(vec).count++])
#define VEC_FOREACH(item, vec) \
    for (__typeof__(*(vec).items) *item = (vec).items; item && item < (vec).items + (vec).count; item++)

static inline size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}
