/* The report is described once, as JSON. The other forms are written from that, so they serve a report from another
 * machine too, and take whatever it holds as text. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "probe/facts.h"
#include "rules/finding.h"
#include "rules/scanner.h"

json_t *report_make(const struct facts *facts, const struct findings *findings);
json_t *report_container(const struct container_facts *container);
json_t *report_checks(const struct findings *findings);
/* Adds debugger.host-version to a finished report. */
void report_add_host_version(json_t *report, struct version host);
/* The check with this id, or null. */
json_t *report_check(const json_t *report, const char *id);

struct text_style {
    bool colour;
    bool verbose; /* every check, not only those that need attention */
};
void report_text(const json_t *report, struct text_style style, struct buffer *out);
/* Only the checks of an array that are at least this pressing. */
void report_text_checks(const json_t *checks, enum state least, struct text_style style, struct buffer *out);
void report_html(const json_t *report, struct buffer *out);
void report_metrics(const json_t *report, struct buffer *out);
void metrics_add_number(struct buffer *out, const char *name, const char *type, const char *help, uint64_t number);
/* What report.privilege says, in words. */
char *report_privilege_phrase(const json_t *report);

/* Ranks the causes of the signs that were found. The report, which may be null, tells what is true of the board. */
json_t *explanation_make(const struct sign_scanner *scanner, const json_t *report);
void explanation_text(const json_t *explanation, struct text_style style, struct buffer *out);

/* For the writers: adds text with its control characters escaped, and the lines under a check. */
void text_add_safely(struct buffer *out, const char *before, const char *text, const char *after);
void text_add_details(const json_t *check, struct text_style style, struct buffer *out);
