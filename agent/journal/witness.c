#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "death.h"
#include "probe/process.h"
#include "probe/unit.h"

/* No process id comes round again within the first. */
enum { NEAR = SECONDS(10), DUMP_DELAY = SECONDS(2), MOST_LINES = 5000, MOST_THREADS = 8 };

static void place(struct death *death, const char *cgroup) {
    death_place(death, cgroup);
    if (is_one_of(death->unit, "containerd.service docker.service"))
        replace(&death->unit, NULL);
}

/* By what the process has logged. The name may be null. Until its exec(), a service has one in brackets. */
static bool by_its_lines(sd_journal *journal, pid_t pid, const char *name, struct death *death) {
    AUTO_RECORD struct record record = {0};
    for (enum direction direction = BACK; direction <= FORTH; direction += FORTH - BACK) {
        journal_go(journal, &death->at, 0, "_PID=%d", pid);
        if (!record_next(journal, direction, &record) ||
            !(llabs(moments_apart(&death->at, &record.at)) < NEAR || (direction == BACK && streq(record.name, name))))
            continue;
        death->pid = pid;
        death->uid = death->uid == NO_UID ? (uid_t)number_after(record.uid, "") : death->uid;
        if (record.program && (death->program ? streq(record.name, name) : !after_prefix(record.name, "(")))
            replace(&death->program, xstrdup(record.program));
        if (!death->unit && !death->container)
            place(death, record.cgroup);
        return true;
    }
    return false;
}

/* A GPU fault does not end its process. The 20th field after the name is when the thread started. */
static bool by_its_life(pid_t thread, struct death *death) {
    AUTO_PROCESS struct process process = {0};
    AUTO_FREE char *status = process_file(thread, "stat");
    AUTO_FREE char *cgroup = process_file(thread, "cgroup");
    AUTO_STRV struct strv fields = strv_of(status ? strrchr(status, ')') : NULL, " ");
    AUTO_STRV struct strv command = process_command(thread);
    sd_id128_t boot;
    if (sd_id128_get_boot(&boot) < 0 || !sd_id128_equal(boot, death->at.boot) || fields.count <= 20 || !command.count ||
        SECONDS(number_after(fields.items[20], "")) / sysconf(_SC_CLK_TCK) > death->at.uptime ||
        !process_read(thread, &process))
        return false;
    death->pid = process.leader;
    death->uid = process.identity.uid;
    death->program = xstrndup(command.items[0], min_size(strlen(command.items[0]), NAME_MAX));
    place(death, cgroup);
    return true;
}

static bool by_its_core(const struct deaths *deaths, pid_t pid, struct death *death) {
    VEC_FOREACH(other, *deaths)
        if (other->cursor && other->pid == pid && llabs(moments_apart(&death->at, &other->at)) < NEAR) {
            death->pid = pid;
            death->uid = other->uid;
            death->of_user_unit = other->of_user_unit;
            death->program = xstrdup(other->program);
            death->unit = xstrdup(other->unit);
            death->container = xstrdup(other->container);
            return true;
        }
    return false;
}

/* From Linux 4.19 on, a line before the kill has the process's cgroup. */
void witness_memory_kill(sd_journal *journal, struct death *death) {
    enum { LOOK_BACK = 8 };
    AUTO_RECORD struct record record = {0};
    AUTO_FREE char *name = xstrdup(death->program);
    journal_go(journal, &death->at, 0, "_TRANSPORT=kernel");
    for (int i = 0; i < LOOK_BACK && record_next(journal, BACK, &record); i++) {
        AUTO_FREE char *cgroup = text_after(record.message, ",task_memcg=", ",");
        if (cgroup && number_after(record.message, ",pid=") == death->pid)
            place(death, cgroup);
    }
    by_its_lines(journal, death->pid, name, death);
}

/* The dump of the channels comes before the fault's line on a Nano, and after it elsewhere. */
void witness_read_fault(sd_journal *journal, const struct death *death, struct gpu_fault *fault) {
    AUTO_RECORD struct record record = {0};
    journal_go(journal, &death->at, 1 - DUMP_DELAY, "_TRANSPORT=kernel");
    for (int i = 0; i < MOST_LINES && record_next(journal, FORTH, &record) &&
                    moments_apart(&death->at, &record.at) < death->lasted + DUMP_DELAY;
         i++)
        gpu_fault_take(fault, record.message ? record.message : "");
}

void witness_fault(sd_journal *journal, const struct deaths *deaths, struct death *death) {
    AUTO_GPU_FAULT struct gpu_fault fault = {0};
    witness_read_fault(journal, death, &fault);
    AUTO_VEC channel_list culprits = gpu_fault_culprits(&fault);
    int tries = 0;
    if (fault.kind)
        replace(&death->summary, xstrdup(gpu_fault_summary(fault.kind)));
    VEC_FOREACH(each, culprits)
        if ((each == culprits.items || each->thread != each[-1].thread) &&
            (++tries > MOST_THREADS || by_its_core(deaths, each->thread, death) || by_its_life(each->thread, death) ||
             by_its_lines(journal, each->thread, each->name, death)))
            return;
}

/* systemd's own lines do not say whose a service is. */
void witness_unit(sd_journal *journal, bool asks_systemd, struct death *death) {
    AUTO_RECORD struct record record = {0};
    if (death->uid != NO_UID || !death->unit)
        return;
    journal_go(journal, &death->at, SECONDS(1) / 10, "_SYSTEMD_UNIT=%s", death->unit);
    if (record_next(journal, BACK, &record) && (!record.run || !death->run || streq(record.run, death->run)))
        death->uid = (uid_t)number_after(record.uid, "");
    AUTO_STRV struct strv lines = unit_show(asks_systemd && death->uid == NO_UID ? death->unit : NULL, "User");
    const char *name = environment_get(&lines, "User");
    const struct passwd *user = name ? getpwnam(name) : NULL;
    if (name)
        death->uid = user ? user->pw_uid : (uid_t)number_after(name, "");
}
