/* system.crashes, and its cure. */
#include "base/path.h"
#include "rules/cure.h"
#include "rules/rules.h"

/* It comes after the distribution's files, and before one that a user calls 99. */
#define DROP_IN "90-jetson-debug.conf"

static void add_drop_in(struct cure *cure, const char *file, const char *lines, const char *afterwards) {
    AUTO_FREE char *folder = xformat("/etc/systemd/%s.d", file);
    cure_add_step(cure,
                  xformat("sudo mkdir -p %s && printf '%%s\\n' %s | sudo tee %s/" DROP_IN "%s", folder, lines, folder,
                          afterwards),
                  xformat("sudo rm %s/" DROP_IN "%s", folder, afterwards));
}

/* A handler or a cap that someone has chosen stays. When apport stops, it takes the kernel's handler away. */
static void cure_cores(const struct crash_facts *crashes, struct cure *cure) {
    if (!crashes->installed) {
        strv_add(&cure->changes,
                 "Install systemd-coredump. apt may upgrade systemd with it, and remove another handler of cores");
        cure_add_step(cure, xstrdup("sudo apt-get update; sudo apt-get install -y systemd-coredump"),
                      xstrdup("sudo apt-get purge -y systemd-coredump"));
    }
    if (crashes->apport_starts) {
        strv_add(&cure->changes, "Stop apport, and keep it from starting");
        cure_add_step(cure, xstrdup("sudo systemctl mask --now apport.service"),
                      xstrdup("sudo systemctl unmask apport.service && sudo systemctl start apport.service || true"));
    }
    strv_add(&cure->changes, "Have the kernel give cores to systemd-coredump");
    cure_add_step(cure, xstrdup("sudo sysctl -p /usr/lib/sysctl.d/50-coredump.conf"),
                  xstrdup(crashes->handler == HANDLER_SYSTEMD
                              ? "true"
                              : "sudo sysctl kernel.core_pattern=core kernel.core_pipe_limit=0 fs.suid_dumpable=0"));
    if (!crashes->has_cap) {
        strv_add(&cure->changes, "Keep at most 1 GB of cores");
        add_drop_in(cure, "coredump.conf", "'[Coredump]' MaxUse=1G", "");
    }
}

void cure_crashes(const struct facts *facts, struct cure *cure) {
    const struct crash_facts *crashes = &facts->system.crashes;
    if (crashes->handler <= HANDLER_FOREIGN || facts->board.container)
        return;
    if (!crashes->journal_lasts) {
        strv_add(&cure->changes, "Keep the journal across boots, up to 500 MB");
        add_drop_in(cure, "journald.conf", "'[Journal]' Storage=persistent SystemMaxUse=500M",
                    " && sudo systemctl restart systemd-journald && sudo journalctl --flush");
    }
    if (crashes->handler != HANDLER_OWN && (crashes->handler != HANDLER_SYSTEMD || crashes->apport_starts) &&
        (crashes->installed || facts->board.apt))
        cure_cores(crashes, cure);
}

static void find_faults(const struct crash_facts *crashes, struct strv *faults) {
    static const char *const of_handler[] = {
        [HANDLER_NONE] = "systemd-coredump does not get the cores",
        [HANDLER_APPORT] =
            "apport gets the cores, and drops those of containers and of programs that are in no package",
        [HANDLER_OWN] = "kernel.core_pattern has been set to something else than systemd-coredump; see /etc/sysctl.d"};
    if (crashes->handler != HANDLER_SYSTEMD)
        strv_add(faults, of_handler[crashes->handler]);
    else if (crashes->apport_starts)
        strv_add(faults, "apport will take the cores over at the next boot");
    if (!crashes->stores_cores)
        strv_add(faults,
                 "Storage or ExternalSizeMax in /etc/systemd/coredump.conf, or in a drop-in, keeps cores out of files");
    if (!crashes->journal_lasts)
        strv_add(faults, "The journal is lost at each boot");
}

void rules_crashes(const struct facts *facts, struct findings *findings) {
    const struct crash_facts *crashes = &facts->system.crashes;
    AUTO_STRV struct strv faults = {0};
    AUTO_CURE struct cure cure = {0};
    if (crashes->handler <= HANDLER_FOREIGN || facts->board.container) {
        bool is_unknown = crashes->handler == HANDLER_UNREADABLE && !facts->board.container;
        findings_add(findings, "system.crashes", is_unknown ? STATE_UNKNOWN : STATE_SKIP, "%s",
                     is_unknown ? "Cannot read who gets the cores"
                                : "Crashes are kept by the systemd that runs on the kernel itself");
        return;
    }
    find_faults(crashes, &faults);
    struct finding *finding = findings_add(findings, "system.crashes", faults.count ? STATE_WARN : STATE_PASS, "%s",
                                           faults.count ? "A crash would not be kept" : "A crash would be kept");
    strv_extend(&finding->evidence, faults.items);
    if (crashes->heeds_limit)
        strv_add(&finding->evidence, "A program whose core limit is 0 leaves a record, but no core");
    cure_crashes(facts, &cure);
    if (faults.count)
        finding_advise(finding, "Debugging works all the same. %s",
                       cure.commands.count ? "To have crashes kept, run this on the board."
                                           : "To have crashes kept, let systemd-coredump store the cores in files.");
    if (cure.commands.count)
        strv_add(&finding->commands, "sudo jetson-debug fix");
}
