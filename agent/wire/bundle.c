#include "wire/bundle.h"

#include "base/text.h"

enum { LINE_LIMIT = 128 };

char *bundle_stamp(const struct stat *status) {
    /* No program can set ctime, and the inode tells a file that was renamed into place. */
    return xformat("%jx-%jx-%jx.%lx-%jx.%lx", (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                   (uintmax_t)status->st_mtim.tv_sec, (unsigned long)status->st_mtim.tv_nsec,
                   (uintmax_t)status->st_ctim.tv_sec, (unsigned long)status->st_ctim.tv_nsec);
}

static bool read_line(char *line, struct bundle_event *event) {
    if (streq(line, "same") || streq(line, "gone")) {
        event->kind = streq(line, "same") ? BUNDLE_SAME : BUNDLE_GONE;
        return true;
    }
    event->kind = BUNDLE_BEGIN;
    return streq(strsep(&line, " "), "file") && parse_number(strsep(&line, " "), INT64_MAX, &event->size) &&
           is_word(line, "-.") && snprintf(event->stamp, sizeof event->stamp, "%s", line) < STAMP_SIZE;
}

int bundle_take(struct bundle_reader *reader, struct buffer *in, struct bundle_event *event) {
    *event = (struct bundle_event){.index = reader->index};
    if (!in->length)
        return 0;
    if (reader->left) {
        event->kind = BUNDLE_CONTENT;
        event->data = in->data;
        event->length = min_size(in->length, reader->left);
        reader->left -= event->length;
        buffer_drop(in, event->length);
    } else {
        const char *end = memchr(in->data, '\n', min_size(in->length, LINE_LIMIT));
        if (!end)
            return in->length < LINE_LIMIT ? 0 : -1;
        AUTO_FREE char *line = xstrndup(in->data, (size_t)(end - in->data));
        if (!read_line(line, event))
            return -1;
        reader->left = event->size;
        buffer_drop(in, (size_t)(end - in->data) + 1);
    }
    event->whole = !reader->left;
    reader->index += event->whole;
    return 1;
}
