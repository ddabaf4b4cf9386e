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

static struct strv show(const char *unit, char *properties) {
    AUTO_BUFFER struct buffer answer = {0};
    char *argv[] = {"/bin/systemctl", "show", "--property", properties, "--", (char *)unit, NULL};
    return strv_of(
        unit && spawn_capture((struct spawn){.argv = argv}, NULL, ANSWER_MS, &answer) == 0 ? answer.data : NULL, "\n");
}

json_t *unit_describe(const char *name) {
    AUTO_STRV struct strv lines = show(is_word(name, "-_.@:") ? name : NULL, "Id,LoadState,ActiveState,Result");
    return !streq(environment_get(&lines, "LoadState"), "loaded")
               ? json_null()
               : json_pack("{sososo}", "name", json_text(environment_get(&lines, "Id")), "state",
                           json_text(environment_get(&lines, "ActiveState")), "result",
                           json_text(environment_get(&lines, "Result")));
}

struct unit_state unit_ask(pid_t pid) {
    AUTO_FREE char *unit = unit_of(pid);
    AUTO_STRV struct strv lines = show(unit, "MainPID,WatchdogUSec");
    uint64_t main_pid = 0;
    const char *period = environment_get(&lines, "WatchdogUSec");
    parse_number(environment_get(&lines, "MainPID"), INT32_MAX, &main_pid);
    /* A user's service may have the name of one of the system's. */
    if (!main_pid || !process_shares_cgroups(pid, (pid_t)main_pid))
        return (struct unit_state){0};
    return (struct unit_state){(pid_t)main_pid, period && !streq(period, "0") && !streq(period, "infinity")};
}
