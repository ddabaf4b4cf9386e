#include "base/strv.h"

#include "base/buffer.h"

void strv_free(struct strv *list) {
    STRV_FOREACH(item, *list)
        free(*item);
    free(list->items);
    *list = (struct strv){0};
}

void strv_take(struct strv *list, char *text) {
    list->items = vec_grow(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void strv_add(struct strv *list, const char *text) {
    strv_take(list, xstrdup(text));
}

void strv_insert_first(struct strv *list, const char *text) {
    strv_add(list, text);
    char *added = list->items[list->count - 1];
    memmove(list->items + 1, list->items, (list->count - 1) * sizeof *list->items);
    list->items[0] = added;
}

void strv_add_unique(struct strv *list, const char *text) {
    if (strv_find(list, text) < 0)
        strv_add(list, text);
}

void strv_format(struct strv *list, const char *format, ...) {
    strv_take(list, FORMATTED(format));
}

void strv_extend(struct strv *list, char *const *items) {
    for (; items && *items; items++)
        strv_add(list, *items);
}

void strv_split(struct strv *list, const char *text, const char *separators) {
    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strv_take(list, xstrndup(text, length));
        text += length;
    }
}

struct strv strv_of(const char *text, const char *separators) {
    struct strv list = {0};
    strv_split(&list, text, separators);
    return list;
}

int strv_find(const struct strv *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return (int)i;
    return -1;
}

char *strv_join(const struct strv *list, const char *separator) {
    AUTO_BUFFER struct buffer joined = {0};
    for (size_t i = 0; i < list->count; i++)
        buffer_format(&joined, "%s%s", i ? separator : "", list->items[i]);
    return xstrdup(buffer_text(&joined));
}
