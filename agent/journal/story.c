/* What else the journal has on one death. */
#include <string.h>

#include "answer.h"
#include "base/path.h"
#include "base/text.h"
#include "engines.h"

enum { LOG_LINES = 100, FAULT_REACH = SECONDS(60) };

/* A core's time is in whole seconds, and a last line may be read after its process has ended. A unit's next run may
 * have begun by then. */
static void add_lines(const struct question *question, sd_journal *journal, const struct death *death,
                      const char *match, struct strv *lines) {
    AUTO_RECORD struct record record = {0};
    AUTO_FREE char *run = xstrdup(death->run);
    journal_go(journal, &death->at, SECONDS(1) + death->lasted, "%s", match);
    for (int i = 0; i < 10 * LOG_LINES && lines->count < LOG_LINES && record_next(journal, BACK, &record); i++) {
        bool is_other_run = run && record.run && !death->of_user_unit && !streq(run, record.run);
        if (is_other_run && record.at.uptime < death->at.uptime)
            break;
        if (!is_other_run && record.message && !record.core_pid &&
            (question->sees_all || number_after(record.uid, "") == question->uid))
            strv_insert_first(lines, record.message);
    }
}

static json_t *last_lines(const struct question *question, sd_journal *journal, const struct death *death) {
    AUTO_STRV struct strv lines = {0};
    if (death->container && question->sees_all)
        engine_log(death->container, death->at.real + SECONDS(1) / 10, LOG_LINES, &lines);
    if (death->container && !lines.count)
        add_lines(question, journal, death, PATH("CONTAINER_ID_FULL=%s", death->container), &lines);
    if (death->pid && !death->ended_unit && !lines.count)
        add_lines(question, journal, death, PATH("_PID=%d", death->pid), &lines);
    if (death->unit && !lines.count)
        add_lines(question, journal, death, PATH("_SYSTEMD_%sUNIT=%s", death->of_user_unit ? "USER_" : "", death->unit),
                  &lines);
    return json_texts(&lines);
}

/* The death itself if it is a fault; else the last one before it that is its own, or that may be. */
static json_t *fault_of(sd_journal *journal, const struct deaths *deaths, const struct death *death) {
    const struct death *found = death->cause == BY_GPU_FAULT ? death : NULL;
    VEC_FOREACH(other, *deaths) {
        int64_t apart = moments_apart(&other->at, &death->at);
        bool is_own = other->pid && (death->pid ? other->pid == death->pid : streq(other->unit, death->unit));
        if (other->cause == BY_GPU_FAULT && apart > -SECONDS(1) && apart < FAULT_REACH && found != death &&
            (is_own ? !found || !found->pid : !found && !other->pid))
            found = other;
    }
    AUTO_GPU_FAULT struct gpu_fault fault = {0};
    if (!found)
        return json_null();
    witness_read_fault(journal, found, &fault);
    return json_pack("{sssbsoso}", "summary", found->summary, "proven", found->pid != 0, "words",
                     json_texts(&fault.words), "lines", json_texts(&fault.lines));
}

static json_t *lines_of(sd_journal *journal, const char *field) {
    AUTO_FREE char *value = record_field(journal, field);
    AUTO_STRV struct strv lines = strv_of(value, "\n");
    return json_texts(&lines);
}

static json_t *record_of(sd_journal *journal, const struct death *death) {
    sd_journal_flush_matches(journal);
    if (!death->cursor || sd_journal_seek_cursor(journal, death->cursor) < 0 || sd_journal_next(journal) <= 0 ||
        sd_journal_test_cursor(journal, death->cursor) <= 0)
        return NULL;
    AUTO_FREE char *file = record_field(journal, "COREDUMP_FILENAME");
    AUTO_FREE char *time = record_field(journal, "COREDUMP_TIMESTAMP");
    return json_pack("{sosIsoso}", "file", json_text(file), "seconds",
                     (json_int_t)(number_after(time, "") / SECONDS(1)), "maps", lines_of(journal, "COREDUMP_PROC_MAPS"),
                     "mounts", lines_of(journal, "COREDUMP_PROC_MOUNTINFO"));
}

json_t *answer_story(const struct question *question, sd_journal *journal, struct deaths *deaths, const char *id) {
    uint64_t wanted = strtoull(id, NULL, 16);
    VEC_FOREACH(death, *deaths) {
        if (death->dropped || (death->id != wanted && (!wanted || death->also_id != wanted)) ||
            !question_allows(question, journal, death))
            continue;
        json_t *story = death_describe(question, death);
        json_object_set_new(story, "log", last_lines(question, journal, death));
        json_object_set_new(story, "gpu", fault_of(journal, deaths, death));
        json_object_set_new(story, "record", record_of(journal, death));
        return story;
    }
    return NULL;
}
