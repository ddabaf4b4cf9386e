/* A list of strings that owns them. A zeroed list is empty; any other ends in a null, as exec wants. */
#pragma once

#include "base/memory.h"

struct strv {
    char **items;
    size_t count;
};

void strv_free(struct strv *list);
#define AUTO_STRV CLEANUP(strv_free)
#define STRV_FOREACH(item, list) for (char **item = (list).items; item && *item; item++)

/* The same for the strings of a list that a call has just made, which is freed afterwards. */
#define FOREACH_IN(item, made) \
    for (AUTO_STRV struct strv item##_all = (made); item##_all.count; item##_all.count = 0) \
        for (char **item##_at = item##_all.items, *item = NULL; (item = *item##_at); item##_at++)

void strv_take(struct strv *list, char *text);
void strv_add(struct strv *list, const char *text);
void strv_insert_first(struct strv *list, const char *text);
void strv_add_unique(struct strv *list, const char *text);
void strv_format(struct strv *list, const char *format, ...) PRINTF(2);
/* Adds each of a null-terminated array, which may itself be null. */
void strv_extend(struct strv *list, char *const *items);
#define STRV_ADD_ALL(list, ...) strv_extend(list, (char *const *)(const char *const[]){__VA_ARGS__, NULL})
/* Adds the non-empty pieces of text, which may be null. */
void strv_split(struct strv *list, const char *text, const char *separators);
struct strv strv_of(const char *text, const char *separators);
/* The index of text, or -1. */
int strv_find(const struct strv *list, const char *text);
char *strv_join(const struct strv *list, const char *separator);
