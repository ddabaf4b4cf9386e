#include "base/text.h"
#include "flags.h"
#include "probe/process.h"
#include "rules/rules.h"

static void check_ptrace(const struct facts *facts, struct findings *findings) {
    int scope = facts->system.yama;
    if (scope == YAMA_UNREADABLE) {
        findings_add(findings, "kernel.ptrace", STATE_UNKNOWN, "Cannot read Yama's ptrace_scope");
        return;
    }
    if (facts->container && !facts->container->may_trace) {
        advise_flag(
            findings_add(findings, "kernel.ptrace", STATE_FAIL, "The container's seccomp profile forbids ptrace"),
            "--security-opt seccomp=unconfined, or a profile that allows ptrace",
            "security_opt: [\"seccomp=unconfined\"]");
        return;
    }
    /* A container's root is not the board's, but an attach there gets the one right that it needs. */
    if (scope == 0 || (facts->container ? scope == 1 : scope < 3 && facts->subject.identity.uid == 0)) {
        findings_add(findings, "kernel.ptrace", STATE_PASS, "Attaching is allowed");
        return;
    }
    static const char *const effects[] = {"", "Yama lets only root attach to a running process",
                                          "Yama lets only root debug at all",
                                          "Yama lets nobody debug until the next boot"};
    /* A process is judged as a target only by a session that holds the right to trace it, or is refused for that. */
    const struct subject *subject = &facts->subject;
    bool may_be_root = subject->process || (subject->via_agent && subject->ceiling == PRIVILEGE_ROOT);
    struct finding *finding =
        findings_add(findings, "kernel.ptrace", scope == 3 || (scope == 2 && !may_be_root) ? STATE_FAIL : STATE_WARN,
                     "%s", effects[scope]);
    strv_format(&finding->evidence, "kernel.yama.ptrace_scope is %d", scope);
    if (scope == 3) {
        finding_advise(finding, "Remove the setting from /etc/sysctl.d, and reboot.");
        return;
    }
    if (facts->container)
        finding_advise(finding, "Attaching works. To launch, lift the limit on the board.");
    else
        finding_advise(finding, "%sUse root (a token with --allow-root), or lift the limit%s.",
                       scope == 1 ? "Launching works. " : "", facts->board.container ? " on the host" : "");
    strv_add(&finding->commands, "sudo sysctl kernel.yama.ptrace_scope=0");
}

static void check_cpus(const struct facts *facts, struct findings *findings) {
    const struct system_facts *system = &facts->system;
    /* On a PC, "offline" also lists sockets that are empty. */
    bool compared = is_word(system->cpus_online, "-,") && is_word(system->cpus_present, "-,");
    if (!compared && !system->cpus_offline) {
        findings_add(findings, "cpu.offline", STATE_UNKNOWN, "Cannot see which cores are online");
    } else if (compared ? streq(system->cpus_online, system->cpus_present) : !*system->cpus_offline) {
        findings_add(findings, "cpu.offline", STATE_PASS, "All cores are online");
    } else {
        struct finding *finding =
            findings_add(findings, "cpu.offline", STATE_WARN,
                         "Some cores are offline; the num_cores messages that this causes are harmless");
        if (compared)
            strv_format(&finding->evidence, "Of cores %s, %s are online", system->cpus_present, system->cpus_online);
        else if (is_word(system->cpus_offline, "-,"))
            strv_format(&finding->evidence, "Cores %.80s are offline", system->cpus_offline);
        finding_advise(finding, "Ignore them, or choose a power mode with all cores (see nvpmodel).");
    }
}

void rules_system(const struct facts *facts, struct findings *findings) {
    check_ptrace(facts, findings);
    check_cpus(facts, findings);
    rules_crashes(facts, findings);
}
