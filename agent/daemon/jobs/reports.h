/* The reports that were made lately, one for each token and a public one. A child makes each, so that no slow file or
 * hung server can block the loop. */
#pragma once

#include "job.h"

struct report {
    LIST_ENTRY(report) entry;
    char token_id[TOKEN_ID_LENGTH + 1]; /* empty for the public one */
    json_t *json;                       /* null after a failure, whose problem the job then has */
    struct buffer text;
    int64_t made_at, asked_at; /* when the probes of this one, and of the next, began */
    struct job *job;
    LIST_HEAD(, report_reader) readers;
};
LIST_HEAD(reports, report);

struct report_reader {
    LIST_ENTRY(report_reader) entry;
    void (*answer)(void *owner, const struct report *report); /* null while it does not wait */
    void *owner;
};

/* Has the reader's callback called once: at once if there is a recent report. */
void reports_ask(struct reports *reports, struct jobs *jobs, const struct credentials *credentials,
                 struct report_reader *reader);
void reports_forget(struct report_reader *reader);
void reports_free(struct reports *reports);
