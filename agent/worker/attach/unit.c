#include "unit.h"

#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"

enum { ANSWER_MS = 5000 };

char *unit_of(pid_t pid) {
    AUTO_FREE char *text = rootfs_value(NULL, PATH("/proc/%d/cgroup", pid));
    AUTO_STRV struct strv parts = strv_of(text, "/\n");
    for (size_t i = parts.count; i-- > 0;)
        if (has_suffix(parts.items[i], ".service") && !after_prefix(parts.items[i], "user@"))
            return xstrdup(parts.items[i]);
    return NULL;
}

struct unit_state unit_ask(pid_t pid) {
    AUTO_FREE char *unit = unit_of(pid);
    AUTO_BUFFER struct buffer answer = {0};
    char *argv[] = {"/bin/systemctl", "show", "--property=MainPID,WatchdogUSec", "--", unit, NULL};
    uint64_t main_pid = 0;
    if (!unit || spawn_capture((struct spawn){.argv = argv}, NULL, ANSWER_MS, &answer) != 0)
        return (struct unit_state){0};
    AUTO_STRV struct strv lines = strv_of(buffer_text(&answer), "\n");
    const char *period = environment_get(&lines, "WatchdogUSec");
    parse_number(environment_get(&lines, "MainPID"), INT32_MAX, &main_pid);
    /* A user's service may have the name of one of the system's. */
    if (!main_pid || !process_shares_cgroups(pid, (pid_t)main_pid))
        return (struct unit_state){0};
    return (struct unit_state){(pid_t)main_pid, period && !streq(period, "0") && !streq(period, "infinity")};
}
