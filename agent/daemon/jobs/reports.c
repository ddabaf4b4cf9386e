#include "reports.h"

#include "base/io.h"
#include "base/text.h"
#include "daemon/caps.h"

void reports_forget(struct report_reader *reader) {
    if (TAKE(reader->answer))
        LIST_REMOVE(reader, entry);
}

static void answer_readers(struct report *report) {
    for (struct report_reader *reader = NULL; (reader = LIST_FIRST(&report->readers));) {
        LIST_REMOVE(reader, entry);
        TAKE(reader->answer)(reader->owner, report);
    }
}

static void on_ended(void *owner) {
    struct report *report = owner;
    json_decref(report->json);
    report->json = json_incref(report->job->result);
    report->made_at = report->asked_at;
    AUTO_FREE char *text = json_dumps(report->json, JSON_INDENT(2));
    buffer_clear(&report->text);
    buffer_format(&report->text, "%s\n", text ? text : "");
    answer_readers(report);
    job_free(TAKE(report->job));
}

static void report_free(struct report *report) {
    LIST_REMOVE(report, entry);
    job_free(report->job);
    json_decref(report->json);
    buffer_free(&report->text);
    free(report);
}

/* Finds or makes a token's entry, and drops those that are of no more use. */
static struct report *report_for(struct reports *reports, const char *token_id, int64_t now) {
    struct report *found = NULL;
    for (struct report *report = LIST_FIRST(reports), *next = NULL; report; report = next) {
        next = LIST_NEXT(report, entry);
        if (streq(report->token_id, token_id))
            found = report;
        else if (!report->job && now - report->made_at >= REPORT_STALE_MS)
            report_free(report);
    }
    if (!found) {
        found = xzalloc(sizeof *found);
        snprintf(found->token_id, sizeof found->token_id, "%s", token_id);
        LIST_INSERT_HEAD(reports, found, entry);
    }
    return found;
}

void reports_ask(struct reports *reports, struct jobs *jobs, const struct credentials *credentials,
                 struct report_reader *reader) {
    static const struct job_events events = {.ended = on_ended};
    int64_t now = now_ms();
    struct report *report = report_for(reports, credentials->secret ? credentials->token.id : "", now);
    int64_t age = report->json ? now - report->made_at : REPORT_STALE_MS;
    if (age >= REPORT_FRESH_MS && !report->job) {
        report->asked_at = now;
        report->job = job_start_report(jobs, credentials, &events, report);
    }
    if (age < REPORT_STALE_MS)
        TAKE(reader->answer)(reader->owner, report);
    else
        LIST_INSERT_HEAD(&report->readers, reader, entry);
}

void reports_free(struct reports *reports) {
    for (struct report *report = LIST_FIRST(reports), *next = NULL; report; report = next) {
        next = LIST_NEXT(report, entry);
        report_free(report);
    }
}
