#include "record.h"

#include <stddef.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

enum { LONGEST_FIELD = 1000 };

#define FIELD(name, member) \
    { name "=", sizeof name, offsetof(struct record, member) }
static const struct field {
    const char *start;
    size_t length, offset;
} fields[] = {FIELD("_PID", pid),
              FIELD("_UID", uid),
              FIELD("_COMM", name),
              FIELD("_EXE", program),
              FIELD("_SYSTEMD_CGROUP", cgroup),
              FIELD("_TRANSPORT", transport),
              FIELD("_SYSTEMD_INVOCATION_ID", run),
              FIELD("MESSAGE", message),
              FIELD("UNIT", unit),
              FIELD("USER_UNIT", user_unit),
              FIELD("INVOCATION_ID", unit_run),
              FIELD("USER_INVOCATION_ID", user_unit_run),
              FIELD("COREDUMP_PID", core_pid),
              FIELD("COREDUMP_UID", core_uid),
              FIELD("COREDUMP_SIGNAL", core_signal),
              FIELD("COREDUMP_TIMESTAMP", core_time),
              FIELD("COREDUMP_COMM", core_name),
              FIELD("COREDUMP_EXE", core_program),
              FIELD("COREDUMP_CGROUP", core_cgroup)};

int64_t moments_apart(const struct moment *first, const struct moment *second) {
    return sd_id128_equal(first->boot, second->boot) ? second->uptime - first->uptime : INT64_MAX;
}

void record_free(struct record *record) {
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        replace((char **)((char *)record + field->offset), NULL);
}

bool record_next(sd_journal *journal, enum direction direction, struct record *record) {
    const void *data = NULL;
    size_t length = 0;
    record_free(record);
    if ((direction == BACK ? sd_journal_previous : sd_journal_next)(journal) <= 0)
        return false;
    sd_journal_get_realtime_usec(journal, (uint64_t *)&record->at.real);
    sd_journal_get_monotonic_usec(journal, (uint64_t *)&record->at.uptime, &record->at.boot);
    sd_journal_set_data_threshold(journal, LONGEST_FIELD);
    /* SD_JOURNAL_FOREACH_DATA() would call what systemd 237 lacks. */
    for (sd_journal_restart_data(journal); sd_journal_enumerate_data(journal, &data, &length) > 0;)
        for (const struct field *field = fields; field < fields + COUNT(fields); field++)
            if (length >= field->length && memcmp(data, field->start, field->length) == 0)
                replace((char **)((char *)record + field->offset),
                        xstrndup((const char *)data + field->length, min_size(length, LONGEST_FIELD) - field->length));
    return true;
}

char *record_field(sd_journal *journal, const char *name) {
    const void *data = NULL;
    size_t length = 0;
    sd_journal_set_data_threshold(journal, 0);
    return sd_journal_get_data(journal, name, &data, &length) < 0
               ? NULL
               : xstrndup((const char *)data + strlen(name) + 1, length - strlen(name) - 1);
}

void journal_go(sd_journal *journal, const struct moment *at, int64_t later, const char *format, ...) {
    AUTO_FREE char *match = FORMATTED(format);
    sd_journal_flush_matches(journal);
    sd_journal_add_match(journal, PATH("_BOOT_ID=" SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(at->boot)), 0);
    sd_journal_add_match(journal, match, 0);
    sd_journal_seek_monotonic_usec(journal, at->boot, at->uptime + later > 0 ? (uint64_t)(at->uptime + later) : 0);
}

int64_t number_after(const char *text, const char *marker) {
    const char *start = text ? after_prefix(strstr(text, marker), marker) : NULL;
    char *end = NULL;
    int64_t number = start ? strtoll(start, &end, 0) : -1;
    return end == start || number < 0 ? -1 : number;
}

char *text_after(const char *text, const char *marker, const char *ends) {
    const char *start = text ? after_prefix(strstr(text, marker), marker) : NULL;
    return start ? xstrndup(start + strspn(start, " "), strcspn(start + strspn(start, " "), ends)) : NULL;
}
