#include "death.h"

#include <pwd.h>
#include <signal.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "probe/unit.h"

enum source { CORES, UNITS, KERNEL, SOURCES };
/* A core's record has the process's whole map, and takes a hundred times as long to read as a line. */
static const size_t most_records[] = {2000, 20000, 20000};
enum { FAULT_PAUSE = SECONDS(2), LONGEST_DUMP = SECONDS(300), MOST_FAULTS_TIED = 200 };

/* An engine names a container's cgroup after its id. A program that we have started is in no unit of the user's. */
void death_place(struct death *death, const char *cgroup) {
    FOREACH_IN(part, strv_of(cgroup && !strstr(cgroup, "conmon") ? cgroup : NULL, "/-.:\n"))
        if (is_digest(part))
            replace(&death->container, xstrdup(part));
    replace(&death->unit, death->container ? NULL : cgroup_service(cgroup));
    if (after_prefix(death->unit, "jetson-debug-broker@"))
        replace(&death->unit, NULL);
    death->of_user_unit = death->unit && cgroup && strstr(cgroup, "/user@");
    if (death->uid == NO_UID)
        death->uid = (uid_t)number_after(cgroup, "/user.slice/user-");
}

static void date(struct death *death, const struct moment *at) {
    death->at = *at;
    death->id = (at->boot.qwords[0] ^ (uint64_t)at->uptime) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
}

static struct death *add(struct deaths *deaths, enum cause_of_death cause, const struct record *record) {
    struct death *death = VEC_ADD(*deaths);
    *death = (struct death){.cause = cause, .uid = NO_UID};
    date(death, &record->at);
    return death;
}

/* systemd-coredump writes as the account that crashed, or as its own. The journal may miss a writer's cgroup, and then
 * an account could have forged the record; but only one of its own, and in no unit. */
static void take_core(struct deaths *deaths, const struct record *record, const char *cursor) {
    int64_t writer = number_after(record->uid, "");
    bool is_own = writer > 0 && streq(record->uid, record->core_uid);
    const struct passwd *user = writer > 0 && !is_own ? getpwuid((uid_t)writer) : NULL;
    bool is_sure = writer == 0 || (user && streq(user->pw_name, "systemd-coredump")) ||
                   (after_prefix(record->cgroup, "/system.slice/") && strstr(record->cgroup, "/systemd-coredump@"));
    if (!is_sure && (!is_own || record->cgroup))
        return;
    struct death *death = add(deaths, BY_SIGNAL, record);
    int64_t delay = record->at.real - number_after(record->core_time, "");
    delay = delay > 0 && delay < LONGEST_DUMP + FAULT_PAUSE ? delay : 0;
    death->at.real -= delay;
    death->at.uptime -= delay;
    death->pid = (pid_t)number_after(record->core_pid, "");
    death->uid = (uid_t)number_after(record->core_uid, "");
    death->signal = (int)number_after(record->core_signal, "");
    death->program = xstrdup(record->core_program ? record->core_program : record->core_name);
    death->cursor = xstrdup(cursor);
    death_place(death, is_sure ? record->core_cgroup : NULL);
}

/* systemd says how the processes of a unit ended, and then that the unit has failed. The first of them is why. */
static void take_unit(struct deaths *deaths, const struct record *record) {
    enum { LOOK_BACK = 200 };
    bool of_system = streq(record->pid, "1") && streq(record->uid, "0");
    const char *unit = of_system ? record->unit : record->user_unit;
    const char *run = of_system ? record->unit_run : record->user_unit_run;
    AUTO_FREE char *result = unit ? text_after(record->message, ": Failed with result '", "'") : NULL;
    const char *end = unit ? strstr(record->message, " process exited, code=") : NULL;
    if (result) {
        struct death *death = add(deaths,
                                  streq(result, "watchdog")   ? BY_WATCHDOG
                                  : streq(result, "oom-kill") ? BY_MEMORY
                                                              : BY_EXIT,
                                  record);
        death->ended_unit = death->dropped = true;
        death->of_user_unit = !of_system;
        death->uid = of_system ? NO_UID : (uid_t)number_after(record->uid, "");
        death->unit = xstrdup(unit);
        death->run = xstrdup(run);
        death->summary = streq(result, "timeout") ? xstrdup("It took too long to start or to stop") : NULL;
    }
    for (size_t i = deaths->count; end && i-- > 0 && deaths->count - i < LOOK_BACK;) {
        struct death *death = &deaths->items[i];
        if (!death->ended_unit || !streq(death->unit, unit) || death->of_user_unit == of_system ||
            (run && !streq(death->run, run)))
            continue;
        bool exited = strstr(end, "code=exited");
        death->exit_code = exited ? (int)number_after(end, "status=") : 0;
        death->signal = exited ? 0 : (int)number_after(end, "status=");
        death->cause = death->cause != BY_EXIT && death->cause != BY_SIGNAL ? death->cause
                       : exited                                             ? BY_EXIT
                                                                            : BY_SIGNAL;
        death->dropped = false;
        date(death, &record->at);
        break;
    }
}

static void take_kernel(struct deaths *deaths, const struct record *record) {
    enum { LOOK_BACK = 20 };
    const char *killed = strstr(record->message, "Killed process ");
    if (killed && strstr(killed, ") total-vm:")) {
        struct death *death = add(deaths, BY_MEMORY, record);
        const char *sizes = strstr(killed, ") total-vm:");
        death->signal = SIGKILL;
        death->pid = (pid_t)number_after(killed, "process ");
        death->uid = (uid_t)number_after(sizes, " UID:");
        death->program = text_after(killed, "(", ")");
        death->summary =
            xformat("%s. It had %jd MB, not counting the GPU's",
                    strstr(record->message, "Memory cgroup") ? "It passed its memory limit" : "Memory ran out",
                    (intmax_t)(number_after(sizes, "anon-rss:") / 1024 + number_after(sizes, "file-rss:") / 1024));
        return;
    }
    enum fault_kind kind = gpu_line_kind(record->message);
    struct death *death = NULL;
    for (size_t i = deaths->count; kind && !death && i-- > 0 && deaths->count - i < LOOK_BACK;)
        if (deaths->items[i].cause == BY_GPU_FAULT && moments_apart(&record->at, &deaths->items[i].at) < FAULT_PAUSE)
            death = &deaths->items[i];
    if (kind && !death)
        (death = add(deaths, BY_GPU_FAULT, record))->summary = xstrdup(gpu_fault_summary(kind));
    if (death) {
        death->lasted += death->at.uptime - record->at.uptime;
        date(death, &record->at);
    }
}

static enum source source_of(const struct record *record) {
    return streq(record->transport, "kernel") ? KERNEL : record->core_pid ? CORES : UNITS;
}

void deaths_take(struct deaths *deaths, const struct record *record, const char *cursor) {
    const char *victim = after_prefix(record->message, "Killed /");
    if (source_of(record) == CORES) {
        take_core(deaths, record, cursor);
    } else if (record->message && source_of(record) == KERNEL) {
        take_kernel(deaths, record);
    } else if (victim && streq(record->cgroup, "/system.slice/systemd-oomd.service")) {
        AUTO_FREE char *cgroup = xstrndup(victim - 1, strcspn(victim, " ") + 1);
        struct death *death = add(deaths, BY_MEMORY, record);
        death_place(death, cgroup);
        death->signal = SIGKILL;
        death->program = death->unit ? NULL : xstrdup(basename(cgroup));
        death->summary = xstrdup("systemd-oomd ended it, because memory was short");
    } else if (record->message) {
        take_unit(deaths, record);
    }
}

/* Whether a unit's end follows from another death. A shell exits with 128 plus its child's signal. A kernel before 4.19
 * does not say whose process it has killed. */
static bool explains(const struct death *death, const struct death *end) {
    int64_t apart = moments_apart(&death->at, &end->at);
    bool alike = death->signal == end->signal || death->signal + 128 == end->exit_code;
    if (death->dropped || death->ended_unit || apart < -SECONDS(1) / 10)
        return false;
    if (death->cause != BY_MEMORY)
        return death->cursor && apart < LONGEST_DUMP && alike && streq(death->unit, end->unit) &&
               death->of_user_unit == end->of_user_unit && (end->uid == NO_UID || end->uid == death->uid);
    return death->unit ? apart < LONGEST_DUMP && streq(death->unit, end->unit) && (alike || end->cause == BY_MEMORY)
                       : !death->container && death->uid == NO_UID && apart < FAULT_PAUSE && alike;
}

void deaths_join(struct deaths *deaths) {
    enum { REACH = 100 };
    for (size_t i = deaths->count; i-- > 0;) {
        struct death *end = &deaths->items[i];
        struct death *best = NULL;
        /* A core's time is in whole seconds, so of two with the same, the first goes with the first end. */
        for (size_t j = min_size(i + REACH, deaths->count);
             end->ended_unit && !end->dropped && j-- > 0 && j + REACH > i;)
            if (explains(&deaths->items[j], end) && (!best || deaths->items[j].at.real > best->at.real))
                best = &deaths->items[j];
        if (!best)
            continue;
        end->cause = end->cause == BY_WATCHDOG ? BY_WATCHDOG : best->cause;
        end->also_id = best->id;
        end->pid = best->pid;
        end->uid = best->uid == NO_UID ? end->uid : best->uid;
        end->signal = best->signal;
        end->program = TAKE(best->program);
        end->cursor = TAKE(best->cursor);
        if (best->summary)
            replace(&end->summary, TAKE(best->summary));
        best->dropped = true;
    }
}

static void select_sources(sd_journal *journal, const size_t *seen, bool quick) {
    static const char *const matches[] = {"MESSAGE_ID=fc2e22bc6ee647b6b90729ab34a250b1",
                                          "_COMM=systemd PRIORITY=4 PRIORITY=5 + _SYSTEMD_UNIT=systemd-oomd.service",
                                          "_TRANSPORT=kernel PRIORITY=3 PRIORITY=4"};
    sd_journal_flush_matches(journal);
    /* With no match at all, every entry would come. */
    sd_journal_add_match(journal, "_PID=none", 0);
    for (enum source source = 0; source < SOURCES; source++) {
        sd_journal_add_disjunction(journal);
        FOREACH_IN(match, strv_of(quick && seen[source] >= most_records[source] ? NULL : matches[source], " "))
            *match == '+' ? sd_journal_add_disjunction(journal) : sd_journal_add_match(journal, match, 0);
    }
}

/* Before runc 1.1, a container on hybrid cgroups seems to systemd to be in its engine's unit. Docker mounts a file from
 * a folder that has the id as its name. */
static void find_container(sd_journal *journal, struct death *death) {
    AUTO_FREE char *mounts = record_field(journal, "COREDUMP_PROC_MOUNTINFO");
    const char *end = mounts ? strstr(mounts, "/hostname /etc/hostname ") : NULL;
    AUTO_FREE char *id = end && end - mounts > 64 ? xstrndup(end - 64, 64) : NULL;
    if (is_digest(id))
        death_place(death, id);
}

void deaths_find(sd_journal *journal, bool quick, struct deaths *deaths) {
    AUTO_RECORD struct record record = {0};
    size_t seen[SOURCES] = {0};
    select_sources(journal, seen, quick);
    sd_journal_seek_tail(journal);
    while (record_next(journal, BACK, &record)) {
        AUTO_FREE char *cursor = NULL;
        enum source source = source_of(&record);
        bool is_last = quick && ++seen[source] == most_records[source];
        size_t before = deaths->count;
        if (source == CORES || is_last)
            sd_journal_get_cursor(journal, &cursor);
        deaths_take(deaths, &record, cursor);
        if (source == CORES && deaths->count > before &&
            is_one_of(deaths->items[before].unit, "containerd.service docker.service"))
            find_container(journal, &deaths->items[before]);
        if (!is_last)
            continue;
        deaths->whole_since = deaths->whole_since ? deaths->whole_since : record.at.real;
        select_sources(journal, seen, quick);
        sd_journal_seek_cursor(journal, cursor);
    }
    size_t faults = 0;
    VEC_FOREACH(death, *deaths)
        if (death->cause == BY_MEMORY && death->pid)
            witness_memory_kill(journal, death);
        else if (death->cause == BY_GPU_FAULT && quick && ++faults > MOST_FAULTS_TIED)
            deaths->whole_since = death->at.real > deaths->whole_since ? death->at.real : deaths->whole_since;
        else if (death->cause == BY_GPU_FAULT)
            witness_fault(journal, deaths, death);
    deaths_join(deaths);
}

void deaths_free(struct deaths *deaths) {
    VEC_FOREACH(death, *deaths)
        FREE_ALL(death->program, death->container, death->unit, death->run, death->summary, death->cursor);
    free(deaths->items);
    *deaths = (struct deaths){0};
}
