#include "base/json.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    AUTO_FREE char *escaped = is_utf8(text) ? NULL : printable(text);
    return json_string(escaped ? escaped : text);
}

json_t *json_texts(const struct strv *list) {
    json_t *array = json_array();
    STRV_FOREACH(item, *list)
        json_array_append_new(array, json_text(*item));
    return array;
}

json_t *json_version(struct version version, int parts) {
    return version.parts ? json_string(version_format(version, parts).text) : json_null();
}

void json_set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, json_text(text));
}

const char *json_get_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

const char *json_get_text_or(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_get_text(object, key);
    return text ? text : fallback;
}

json_int_t json_get_number(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    double real = json_real_value(value);
    return !json_is_real(value) ? json_integer_value(value) : real > -9e18 && real < 9e18 ? (json_int_t)real : -1;
}

struct version json_get_version(const json_t *object, const char *key) {
    return version_parse(json_get_text(object, key), NULL);
}

bool json_get_flag(const json_t *object, const char *key) {
    return json_object_get(object, key) == json_true();
}

void json_get_texts(const json_t *object, const char *key, struct strv *list) {
    JSON_FOREACH(item, json_object_get(object, key))
        if (json_is_string(item))
            strv_add(list, json_string_value(item));
}

int json_read_file(const char *path, size_t limit, json_t **value) {
    AUTO_FREE char *text = NULL;
    int r = file_read_text(path, limit, &text);
    if (r < 0)
        return r;
    *value = json_loads(text, 0, NULL);
    return *value ? 0 : -EBADMSG;
}

int json_write_file(const char *path, const json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2));
    AUTO_FREE char *lines = xformat("%s\n", text);
    return file_write(path, 0600, lines);
}

void json_print(const json_t *value) {
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
}
