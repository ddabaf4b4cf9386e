#include "probe/crashes.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

static void take_setting(const char *rootfs, const char *path, const char *key, char **value) {
    AUTO_FREE char *text = rootfs_value(rootfs, path);
    FOREACH_IN(line, strv_of(text, "\n")) {
        char *rest = line;
        if (streq(trim(strsep(&rest, "=")), key) && rest)
            replace(value, xstrdup(trim(rest)));
    }
}

static int by_name(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* A link to /dev/null counts, although a copy of a board's files may have no /dev. */
static bool has_entry(const char *rootfs, const char *path) {
    AUTO_FREE char *target = rootfs_symlink(rootfs, path);
    return target || rootfs_has(rootfs, path);
}

/* As systemd reads one: the main file and then those of the folder, by name. A file in /etc hides one of the same name.
 */
static char *setting(const char *rootfs, const char *main_file, const char *folder, const char *key) {
    static const char *const tops[] = {"/etc", "/run", "/usr/lib", "/lib"};
    AUTO_STRV struct strv names = {0};
    char *value = NULL;
    take_setting(rootfs, main_file, key, &value);
    for (size_t i = 0; i < COUNT(tops); i++)
        FOREACH_IN(name, rootfs_names(rootfs, UNDER(tops[i], folder)))
            if (has_suffix(name, ".conf"))
                strv_add_unique(&names, name);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, by_name);
    STRV_FOREACH(name, names) {
        size_t i = 0;
        while (i + 1 < COUNT(tops) && !has_entry(rootfs, PATH("%s/%s/%s", tops[i], folder, *name)))
            i++;
        take_setting(rootfs, PATH("%s/%s/%s", tops[i], folder, *name), key, &value);
    }
    return value;
}

static char *systemd_setting(const char *rootfs, const char *file, const char *key) {
    return setting(rootfs, PATH("/etc/systemd/%s", file), PATH("systemd/%s.d", file), key);
}

static int handler_of(const char *pattern) {
    return !pattern || is_one_of(pattern, "core") || !*pattern        ? HANDLER_NONE
           : *pattern == '|' && strstr(pattern, "/systemd-coredump ") ? HANDLER_SYSTEMD
           : *pattern == '|' && strstr(pattern, "/apport ")           ? HANDLER_APPORT
                                                                      : HANDLER_OWN;
}

/* Up to Ubuntu 22.04 apport has an init script, which heeds that file. */
static bool apport_starts(const char *rootfs) {
    AUTO_FREE char *mask = rootfs_symlink(rootfs, "/etc/systemd/system/apport.service");
    AUTO_FREE char *enabled = NULL;
    take_setting(rootfs, "/etc/default/apport", "enabled", &enabled);
    return !streq(mask, "/dev/null") && rootfs_has(rootfs, "/usr/share/apport/apport") &&
           (rootfs_has(rootfs, "/lib/systemd/system/apport.service")
                ? rootfs_has(rootfs, "/etc/systemd/system/multi-user.target.wants/apport.service")
                : !streq(enabled, "0"));
}

struct crash_facts crashes_probe(const char *rootfs) {
    AUTO_FREE char *pattern = rootfs_value(rootfs, "/proc/sys/kernel/core_pattern");
    if (!pattern || rootfs_has(rootfs, "/run/systemd/container") || !rootfs_has(rootfs, "/run/systemd/system"))
        return (struct crash_facts){pattern ? HANDLER_FOREIGN : HANDLER_UNREADABLE};
    AUTO_FREE char *at_boot = setting(rootfs, "/dev/null", "sysctl.d", "kernel.core_pattern");
    AUTO_FREE char *cores = systemd_setting(rootfs, "coredump.conf", "Storage");
    AUTO_FREE char *largest = systemd_setting(rootfs, "coredump.conf", "ExternalSizeMax");
    AUTO_FREE char *cap = systemd_setting(rootfs, "coredump.conf", "MaxUse");
    AUTO_FREE char *journal = systemd_setting(rootfs, "journald.conf", "Storage");
    bool installed = rootfs_has(rootfs, "/lib/systemd/systemd-coredump");
    bool is_overridden = installed ? handler_of(at_boot) != HANDLER_SYSTEMD : handler_of(at_boot) == HANDLER_OWN;
    return (struct crash_facts){.handler = is_overridden ? HANDLER_OWN : handler_of(pattern),
                                .installed = installed,
                                .apport_starts = apport_starts(rootfs),
                                .stores_cores = (!cores || !*cores || streq(cores, "external")) && !streq(largest, "0"),
                                .has_cap = cap && *cap,
                                .heeds_limit = handler_of(pattern) == HANDLER_SYSTEMD && strstr(pattern, "%c"),
                                .journal_lasts =
                                    streq(journal, "persistent") ||
                                    (!is_one_of(journal, "volatile none") && rootfs_has(rootfs, "/var/log/journal"))};
}
