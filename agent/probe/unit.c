#include "probe/unit.h"

#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"

enum { ANSWER_MS = 5000 };

char *unit_of(pid_t pid) {
    AUTO_FREE char *text = rootfs_value(NULL, PATH("/proc/%d/cgroup", pid));
    return cgroup_service(text);
}

char *cgroup_service(const char *cgroup) {
    AUTO_STRV struct strv parts = strv_of(cgroup, "/\n");
    for (size_t i = parts.count; i-- > 0;)
        if (has_suffix(parts.items[i], ".service") && !after_prefix(parts.items[i], "user@"))
            return xstrdup(parts.items[i]);
    return NULL;
}

struct strv unit_show(const char *name, const char *properties) {
    const char *unit = is_word(name, "-_.@:\\") ? name : NULL;
    AUTO_BUFFER struct buffer answer = {0};
    char *argv[] = {"/bin/systemctl", "show", "--property", (char *)properties, "--", (char *)unit, NULL};
    return strv_of(
        unit && spawn_capture((struct spawn){.argv = argv}, NULL, ANSWER_MS, &answer) == 0 ? answer.data : NULL, "\n");
}

json_t *unit_describe(const char *name) {
    AUTO_STRV struct strv lines = unit_show(name, "Id,LoadState,ActiveState,Result");
    return !streq(environment_get(&lines, "LoadState"), "loaded")
               ? json_null()
               : json_pack("{sososo}", "name", json_text(environment_get(&lines, "Id")), "state",
                           json_text(environment_get(&lines, "ActiveState")), "result",
                           json_text(environment_get(&lines, "Result")));
}

uint64_t unit_microseconds(const char *span) {
    static const struct {
        const char *names;
        double microseconds;
    } units[] = {{"us usec", 1},
                 {"ms msec", 1e3},
                 {"s sec second seconds", 1e6},
                 {"m min minute minutes", 60e6},
                 {"h hr hour hours", 3600e6},
                 {"d day days", 86400e6},
                 {"w week weeks", 604800e6}};
    double sum = 0;
    for (char *at = (char *)span; at && strspn(at += strspn(at, " "), "0123456789");) {
        double number = strtod(at, &at);
        at += strspn(at, " ");
        AUTO_FREE char *name = xstrndup(at, strcspn(at, " 0123456789"));
        for (size_t i = 0; i < COUNT(units); i++)
            sum += is_one_of(*name ? name : "s", units[i].names) ? number * units[i].microseconds : 0;
        at += strlen(name);
    }
    return sum < 1e18 ? (uint64_t)(sum + 0.5) : 0;
}

struct unit_state unit_ask(pid_t pid) {
    AUTO_FREE char *unit = unit_of(pid);
    AUTO_STRV struct strv lines = unit_show(unit, "MainPID,WatchdogUSec");
    uint64_t main_pid = 0;
    parse_number(environment_get(&lines, "MainPID"), INT32_MAX, &main_pid);
    /* A user's service may have the name of one of the system's. */
    if (!main_pid || !process_shares_cgroups(pid, (pid_t)main_pid))
        return (struct unit_state){0};
    return (struct unit_state){(pid_t)main_pid, unit_microseconds(environment_get(&lines, "WatchdogUSec")) > 0};
}
