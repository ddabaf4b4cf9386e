/* Reading the journal's entries. */
#pragma once

#include <systemd/sd-journal.h>

#include "base/memory.h"

#define SECONDS(count) ((int64_t)(count)*1000000)

/* In microseconds. A board's clock may jump, so only the time since the boot is compared. */
struct moment {
    sd_id128_t boot;
    int64_t uptime, real;
};
/* How long after the first the second is; INT64_MAX in another boot. */
int64_t moments_apart(const struct moment *first, const struct moment *second);

/* A field that the entry lacks is null. Anyone can write the fields of the last two lines, and the journal the others.
 */
struct record {
    struct moment at;
    char *pid, *uid, *name, *program, *cgroup, *transport, *run;
    char *message, *unit, *user_unit, *unit_run, *user_unit_run;
    char *core_pid, *core_uid, *core_signal, *core_time, *core_name, *core_program, *core_cgroup;
};
void record_free(struct record *record);
#define AUTO_RECORD CLEANUP(record_free)

enum direction { BACK = -1, FORTH = 1 };
/* Replaces the record by the next one that matches. */
bool record_next(sd_journal *journal, enum direction direction, struct record *record);
/* A field of the entry at hand, whole; or null. */
char *record_field(sd_journal *journal, const char *name);
/* Goes to so long after a moment, among the entries of its boot that have this FIELD=VALUE. */
void journal_go(sd_journal *journal, const struct moment *at, int64_t later, const char *format, ...) PRINTF(4);
/* The number that follows the marker in a text, which may be null; or -1. */
int64_t number_after(const char *text, const char *marker);
/* What follows it, up to one of the ends; or null. */
char *text_after(const char *text, const char *marker, const char *ends);
