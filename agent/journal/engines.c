#include "engines.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

enum { LOG_SEARCHED = 16 << 20, LONGEST_LINE = 1000 };

/* On a Jetson, Docker's folder has often been moved to a larger disk. */
static char *docker_folder(const char *id) {
    AUTO_JSON json_t *settings = json_load_file("/etc/docker/daemon.json", 0, NULL);
    return xformat("%s/containers/%s", json_get_text_or(settings, "data-root", "/var/lib/docker"), id);
}

char *engine_container_name(const char *id) {
    AUTO_JSON json_t *config =
        json_load_file(UNDER(BRIEF(docker_folder(id)), "config.v2.json"), JSON_DECODE_INT_AS_REAL, NULL);
    char *name = xstrdup(after_prefix(json_get_text(config, "Name"), "/"));
    FOREACH_IN(driver, strv_of(name ? NULL : "overlay vfs", " ")) {
        AUTO_JSON json_t *list =
            json_load_file(PATH("/var/lib/containers/storage/%s-containers/containers.json", driver), 0, NULL);
        JSON_FOREACH(each, list)
            if (streq(json_get_text(each, "id"), id))
                replace(&name, xstrdup(json_string_value(json_array_get(json_object_get(each, "names"), 0))));
    }
    return name;
}

/* Each line is an object, whose time is in UTC and so sorts as text. */
void engine_log(const char *id, int64_t before, size_t most, struct strv *lines) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *limit = time_text((time_t)(before / 1000000));
    struct stat status;
    AUTO_CLOSE int fd = file_open(PATH("%s/%s-json.log", BRIEF(docker_folder(id)), id), &status);
    if (fd < 0 || lseek(fd, status.st_size > LOG_SEARCHED ? status.st_size - LOG_SEARCHED : 0, SEEK_SET) < 0)
        return;
    while (text.length < LOG_SEARCHED && buffer_read(&text, fd) > 0)
        continue;
    for (char *end = NULL; text.length && lines->count < most; text.length = end ? (size_t)(end - text.data) : 0) {
        end = memrchr(text.data, '\n', text.length);
        const char *start = end ? end + 1 : text.data;
        AUTO_JSON json_t *entry = json_loadb(start, (size_t)(text.data + text.length - start), JSON_ALLOW_NUL, NULL);
        const char *line = json_get_text(entry, "log");
        AUTO_FREE char *copy = line ? xstrndup(line, min_size(strcspn(line, "\r\n"), LONGEST_LINE)) : NULL;
        if (copy && strncmp(json_get_text_or(entry, "time", "?"), limit, strlen(limit) - 1) <= 0)
            strv_insert_first(lines, copy);
    }
}
