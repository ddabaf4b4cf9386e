/* Small additions to jansson. The readers take null and values of the wrong type. */
#pragma once

#include <jansson.h>

#include "base/strv.h"
#include "base/version.h"

#define AUTO_JSON CLEANUP(json_decrefp)
/* `break` does not leave these loops. */
#define JSON_MEMBERS(key, value, object) \
    for (void *key##_at = json_object_iter(object); key##_at; key##_at = json_object_iter_next(object, key##_at)) \
        for (const char *key = json_object_iter_key(key##_at); key; key = NULL) \
            for (json_t *value = json_object_iter_value(key##_at); value; value = NULL)
#define JSON_FOREACH(item, array) \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++) \
        for (json_t *item = json_array_get(array, item##_index); item; item = NULL)

/* A string whatever the bytes: text that is not UTF-8 is escaped. Null gives JSON's null. */
json_t *json_text(const char *text);
json_t *json_texts(const struct strv *list);
json_t *json_version(struct version version, int parts);
/* Sets a member to json_text(). */
void json_set_text(json_t *object, const char *key, const char *text);

/* A string member, or null. */
const char *json_get_text(const json_t *object, const char *key);
const char *json_get_text_or(const json_t *object, const char *key, const char *fallback);
/* A real is cut to an integer, and is -1 if it is too large for one. */
json_int_t json_get_number(const json_t *object, const char *key);
struct version json_get_version(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);
/* Adds the strings of an array member. */
void json_get_texts(const json_t *object, const char *key, struct strv *list);

/* Reads a JSON file of ours. A negative errno; -EBADMSG when it is not JSON. */
int json_read_file(const char *path, size_t limit, json_t **value);
/* Replaces a file, which only its owner may read. */
int json_write_file(const char *path, const json_t *value);
/* Indented, on standard output. */
void json_print(const json_t *value);
