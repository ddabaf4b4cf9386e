#include "probe/system.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"

#define GPU_DEBUGFS "/sys/kernel/debug/gpu.0/"

static void probe_display(const char *rootfs, struct system_facts *system) {
    static const char *const servers[] = {"Xorg", "X", "Xorg.bin", "Xwayland", "weston", "gnome-shell", "kwin_wayland"};
    AUTO_VEC pid_list pids = process_list(rootfs);
    size_t best = COUNT(servers);
    VEC_FOREACH(pid, pids) {
        AUTO_FREE char *name = process_name(rootfs, *pid);
        for (size_t i = 0; i < best; i++)
            if (streq(name, servers[i]))
                best = i;
    }
    /* With hidepid, /proc lists only our own processes. */
    system->processes_seen = rootfs ? rootfs_has(rootfs, "/proc") : pids.count && pids.items[0] == 1;
    if (best < COUNT(servers))
        system->display_server = xstrdup(servers[best]);

    AUTO_FREE char *unit = rootfs_symlink(rootfs, "/etc/systemd/system/display-manager.service");
    AUTO_FREE char *program = rootfs_value(rootfs, "/etc/X11/default-display-manager");
    if (unit && has_suffix(unit, ".service"))
        system->display_manager = xstrdup(basename(unit));
    else if (program && is_word(basename(program), "-_"))
        system->display_manager = xformat("%s.service", basename(program));
}

static void probe_timeouts(const char *rootfs, struct system_facts *system) {
    AUTO_FREE char *text = NULL;
    system->timeouts_error = rootfs_read(rootfs, GPU_DEBUGFS "timeouts_enabled", &text);
    if (system->timeouts_error)
        return;
    const char *value = trim(text);
    system->timeouts_on = streq(value, "Y") || streq(value, "1");
    if (!system->timeouts_on && !streq(value, "N") && !streq(value, "0"))
        system->timeouts_error = -EBADMSG;
    AUTO_FREE char *limit = rootfs_value(rootfs, GPU_DEBUGFS "ch_wdt_init_limit_ms");
    if (!limit)
        limit = rootfs_value(rootfs, GPU_DEBUGFS "ch_wdt_timeout_ms");
    uint64_t milliseconds = 0;
    if (parse_number(limit, UINT_MAX, &milliseconds))
        system->timeout_ms = (unsigned)milliseconds;
}

struct system_facts system_probe(const char *rootfs, const char *view, const char *tmpdir) {
    const char *seen = rootfs ? rootfs : view;
    AUTO_FREE char *real = NULL;
    struct system_facts system = {.yama = yama_scope(rootfs),
                                  .crashes = crashes_probe(rootfs),
                                  .cpus_online = rootfs_value(rootfs, "/sys/devices/system/cpu/online"),
                                  .cpus_present = rootfs_value(rootfs, "/sys/devices/system/cpu/present"),
                                  .cpus_offline = rootfs_value(rootfs, "/sys/devices/system/cpu/offline"),
                                  .tmpdir = permissions_probe(seen, tmpdir),
                                  .debugger_folder = permissions_probe(seen, UNDER(tmpdir, "cuda-dbg"))};
    struct statvfs volume;
    if (!rootfs && rootfs_locate(view, tmpdir, &real) == 0 && statvfs(real, &volume) == 0) {
        system.tmpdir_read_only = volume.f_flag & ST_RDONLY;
        system.tmpdir_full = volume.f_blocks && !volume.f_bavail;
    }
    probe_display(rootfs, &system);
    probe_timeouts(rootfs, &system);
    return system;
}

void system_free(struct system_facts *system) {
    FREE_ALL(system->display_server, system->display_manager, system->cpus_online, system->cpus_present,
             system->cpus_offline);
    permissions_free(&system->tmpdir);
    permissions_free(&system->debugger_folder);
    *system = (struct system_facts){0};
}
