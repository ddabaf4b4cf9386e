#include "answer.h"

#include <pwd.h>
#include <signal.h>
#include <string.h>

#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "engines.h"
#include "wire/job.h"

/* Deaths that are alike share a row while they are no further apart than this. systemd and the engines may wait long
 * before they start a program again. */
enum { RESTART_GAP = SECONDS(600), REPEAT_GAP = SECONDS(15), MAX_ROWS = 300 };

static const char *const cause_names[] = {CAUSE_NAMES};

json_t *answer_counts(const struct deaths *deaths) {
    json_t *counts = json_object();
    for (enum cause_of_death cause = 0; cause < CAUSES; cause++) {
        json_int_t count = 0;
        VEC_FOREACH(death, *deaths)
            count += !death->dropped && death->cause == cause;
        json_object_set_new(counts, cause_names[cause], json_integer(count));
    }
    return counts;
}

bool question_allows(const struct question *question, sd_journal *journal, struct death *death) {
    witness_unit(journal, !question->sees_all, death);
    return question->sees_all || death->uid == question->uid;
}

static char *summary_of(const struct death *death) {
    const char *name = death->signal == SIGKILL ? "SIGKILL" : crash_signal_name(death->signal);
    if (death->summary)
        return xstrdup(death->summary);
    if (death->cause == BY_SIGNAL)
        return xformat("%s (%s)", name ? name : PATH("Signal %d", death->signal), strsignal(death->signal));
    return death->cause == BY_WATCHDOG ? xstrdup("It gave systemd no sign of life in time")
           : death->cause == BY_MEMORY ? xstrdup("Memory ran out")
                                       : xformat("Exit code %d", death->exit_code);
}

/* To know of the board's containers takes root. */
static char *container_label(const struct question *question, const char *id) {
    char *name = id && question->sees_all ? engine_container_name(id) : NULL;
    return name || !id ? name : xstrndup(id, ID_LENGTH);
}

static json_t *known(json_int_t number) {
    return number > 0 ? json_integer(number) : json_null();
}

static void add_occurrence(json_t *row, const char *id_key, const char *time_key, const struct death *death) {
    json_set_text(row, id_key, PATH("%0*jx", ID_LENGTH, (uintmax_t)death->id));
    json_set_text(row, time_key, BRIEF(time_text((time_t)(death->at.real / SECONDS(1)))));
}

json_t *death_describe(const struct question *question, const struct death *death) {
    const struct passwd *user = death->uid == NO_UID || death->container ? NULL : getpwuid(death->uid);
    AUTO_FREE char *container = container_label(question, death->container);
    json_t *row = json_object();
    add_occurrence(row, "id", "time", death);
    AUTO_JSON json_t *rest =
        json_pack("{sssosososososososo}", "cause", cause_names[death->cause], "summary",
                  json_text(BRIEF(summary_of(death))), "program", json_text(death->program), "pid", known(death->pid),
                  "user", json_text(user ? user->pw_name : NULL), "unit", json_text(death->unit), "container",
                  json_text(container), "signal", known(death->signal), "exit_code", known(death->exit_code));
    json_object_update(row, rest);
    return row;
}

static bool is_asked_for(const struct question *question, const struct death *death) {
    AUTO_FREE char *container = question->container ? container_label(question, death->container) : NULL;
    return (!question->unit || streq(death->unit, question->unit) ||
            streq(death->unit, PATH("%s.service", question->unit))) &&
           (!question->container || streq(container, question->container) ||
            after_prefix(death->container, question->container));
}

/* Some of a unit's ends may lack a core, and with that the program and the account. */
static char *likeness(const struct death *death) {
    bool by_unit = death->ended_unit && !death->of_user_unit;
    AUTO_JSON json_t *traits =
        json_pack("[iiiIoooo]", death->cause, death->signal, death->signal ? 0 : death->exit_code,
                  (json_int_t)(by_unit ? NO_UID : death->uid), json_text(death->unit), json_text(death->container),
                  json_text(death->ended_unit ? NULL : death->program),
                  json_text(death->cause == BY_GPU_FAULT ? death->summary : NULL));
    return json_dumps(traits, 0);
}

struct row {
    struct death *newest, *oldest;
    json_int_t count;
};

json_t *answer_list(const struct question *question, sd_journal *journal, struct deaths *deaths) {
    AUTO_VEC VEC(struct row) rows = {0};
    AUTO_JSON json_t *last_alike = json_object();
    VEC_FOREACH(death, *deaths) {
        AUTO_FREE char *key = death->dropped ? NULL : likeness(death);
        struct row *row =
            key && json_object_get(last_alike, key) ? rows.items + json_get_number(last_alike, key) : NULL;
        if (key && (!row || llabs(row->oldest->at.real - death->at.real) >
                                (death->unit || death->container ? RESTART_GAP : REPEAT_GAP))) {
            json_object_set_new(last_alike, key, json_integer((json_int_t)rows.count));
            (row = VEC_ADD(rows))->newest = death;
        }
        if (row)
            *row = (struct row){row->newest, death, row->count + 1};
    }
    json_t *list = json_array();
    int64_t since = deaths->whole_since;
    VEC_FOREACH(row, rows) {
        if (json_array_size(list) == MAX_ROWS) {
            since = row->newest->at.real > since ? row->newest->at.real : since;
            break;
        }
        if (!is_asked_for(question, row->newest) || !question_allows(question, journal, row->newest))
            continue;
        json_t *described = death_describe(question, row->newest);
        json_object_set_new(described, "count", json_integer(row->count));
        add_occurrence(described, "first_id", "first_time", row->oldest);
        json_array_append_new(list, described);
    }
    return json_pack("{sosbso}", "crashes", list, "all_accounts", question->sees_all, "whole_since",
                     json_text(since ? BRIEF(time_text((time_t)(since / SECONDS(1)))) : NULL));
}
