#include "base/memory.h"

#include <errno.h>
#include <unistd.h>

static void *must(void *pointer) {
    if (!pointer) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void closep(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

void *xzalloc(size_t size) {
    return must(calloc(1, size ? size : 1));
}

void *xrealloc(void *pointer, size_t size) {
    return must(realloc(pointer, size ? size : 1));
}

char *xstrdup(const char *text) {
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length) {
    return must(strndup(text, length));
}

char *xvformat(const char *format, va_list arguments) {
    char *text = NULL;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...) {
    return FORMATTED(format);
}

void free_all(void **pointers, size_t count) {
    while (count)
        free(pointers[--count]);
}

void replace(char **slot, char *value) {
    free(*slot);
    *slot = value;
}

void *vec_grow(void *items, size_t count, size_t item_size) {
    /* The capacity is implied: the array doubles whenever its count is a power of two. */
    if ((count & (count - 1)) == 0)
        items = xrealloc(items, (count ? count * 2 : 1) * item_size);
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}
