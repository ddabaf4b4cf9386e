#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "rules/rules.h"

enum { FIRST_PREEMPTING_SM = 60 };

bool rules_single_session(const struct facts *facts) {
    return facts->board.sm && facts->board.sm < FIRST_PREEMPTING_SM;
}

/* There the error was seen with X stopped. */
static bool always_watchdogged(const struct facts *facts) {
    return facts->board.l4t.major == 24;
}

int rules_watchdog(const struct facts *facts) {
    if (always_watchdogged(facts))
        return 1;
    if (facts->board.sm >= FIRST_PREEMPTING_SM)
        return 0;
    if (facts->system.display_server)
        return facts->board.sm ? 1 : -1;
    /* A container does not see the board's desktop. */
    return facts->system.processes_seen && (!facts->board.container || facts->container) ? 0 : -1;
}

static void check_watchdog(const struct facts *facts, struct findings *findings) {
    const char *server = facts->system.display_server;
    int watchdog = rules_watchdog(facts);
    struct finding *finding = NULL;
    if (facts->gpu.layout == GPU_NONE && !board_is_jetson(&facts->board))
        finding = findings_add(findings, "display.watchdog", STATE_SKIP, "There is no GPU");
    else if (always_watchdogged(facts))
        finding = findings_add(findings, "display.watchdog", STATE_WARN,
                               "On L4T R24 the watchdog is on, with or without a desktop");
    else if (watchdog > 0)
        finding = findings_add(findings, "display.watchdog", STATE_WARN,
                               "%s runs on a GPU that cannot preempt a kernel", server);
    else if (watchdog < 0)
        finding = findings_add(findings, "display.watchdog", STATE_UNKNOWN, "%s",
                               server ? "A desktop runs; --prove tells whether this GPU can preempt"
                                      : "Cannot see whether a desktop runs");
    else if (server)
        finding =
            findings_add(findings, "display.watchdog", STATE_PASS, "%s runs, and this GPU can debug beside it", server);
    else
        finding = findings_add(findings, "display.watchdog", STATE_PASS, "No display watchdog is in the way");

    if (server)
        strv_format(&finding->evidence, "%s is running", server);
    if (facts->board.sm)
        strv_format(&finding->evidence, "Compute capability %d.%d %s preempt a kernel", facts->board.sm / 10,
                    facts->board.sm % 10, rules_single_session(facts) ? "cannot" : "can");
    if (finding->state != STATE_WARN)
        return;
    if (!always_watchdogged(facts)) {
        AUTO_FREE char *unit =
            shell_quote(facts->system.display_manager ? facts->system.display_manager : "display-manager");
        finding_advise(finding,
                       "Debugging often works anyway. If it does not, stop the desktop, or use software preemption.");
        strv_format(&finding->commands, "sudo systemctl stop %s", unit);
    }
    finding_advise(finding,
                   "'set cuda software_preemption on' in the host's cuda-gdb gets past the watchdog, at least in "
                   "part. It is slow, and it rules out attach.");
    strv_add(&finding->commands, "jetson-debug run --software-preemption PROGRAM");
}

static void check_timeouts(const struct facts *facts, struct findings *findings) {
    const struct system_facts *system = &facts->system;
    if (facts->gpu.layout == GPU_NONE || facts->gpu.layout == GPU_PCI) {
        findings_add(findings, "gpu.timeouts", STATE_SKIP, "Only the nvgpu driver has this switch");
    } else if (system->timeouts_error == -EACCES || system->timeouts_error == -EPERM) {
        findings_add(findings, "gpu.timeouts", STATE_UNKNOWN, "Only root may read whether the GPU's timeouts are on");
    } else if (system->timeouts_error) {
        findings_add(findings, "gpu.timeouts", STATE_UNKNOWN, "Cannot read whether the GPU's timeouts are on: %s",
                     file_error(system->timeouts_error));
    } else {
        AUTO_FREE char *limit = system->timeout_ms ? xformat(" (%u ms)", system->timeout_ms) : xstrdup("");
        struct finding *finding = findings_add(findings, "gpu.timeouts", STATE_PASS, "The GPU's timeouts are %s%s",
                                               system->timeouts_on ? "on" : "off", system->timeouts_on ? limit : "");
        strv_format(&finding->evidence,
                    "/sys/kernel/debug/gpu.0/timeouts_enabled is %s; a debug session lifts them by itself",
                    system->timeouts_on ? "Y" : "N");
    }
}

void rules_display(const struct facts *facts, struct findings *findings) {
    check_watchdog(facts, findings);
    check_timeouts(facts, findings);
}
