#include "gate.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/process.h"
#include "rsp/dial.h"

void ruling_free(struct ruling *ruling) {
    FREE_ALL(ruling->answer, ruling->rewritten);
}

bool is_monitor_command(const struct rsp_item *item, const char *command) {
    AUTO_FREE char *hex = hex_encode(command, strlen(command));
    return streq(rsp_packet(item, "qRcmd,"), hex);
}

/* After clone() with CLONE_VM, or vfork(). Nobody traces that one, so it would die of the first trap. */
static bool shares_memory(pid_t target) {
    AUTO_VEC pid_list pids = process_list(NULL);
    VEC_FOREACH(pid, pids) {
        AUTO_PROCESS struct process process = {0};
        if (*pid != target && syscall(SYS_kcmp, target, *pid, KCMP_VM, 0L, 0L) == 0 && process_read(*pid, &process) &&
            !process.tracer && process.state != 'Z')
            return true;
    }
    return false;
}

static const char *refuse_kill(const struct gate *gate, const struct ledger *ledger) {
    /* The kernel would drop the signal, and the server wait for ever. */
    if (ledger->target == 1)
        return "process 1 cannot be killed from inside; stop its container";
    /* gdb's `run` begins with the same packet as its `kill`, and so does an IDE's stop button. */
    return gate->may_kill ? NULL
                          : "an attach does not kill or restart its process, which runs on. To kill it, type "
                            "'monitor " GDB_ALLOW_KILL "' and then 'kill'. To start a program, use 'jetson-debug run'";
}

static const char *refuse(struct gate *gate, const struct ledger *ledger, const struct rsp_item *item) {
    const char *another = rsp_packet(item, "vAttach;");
    if (another && (ledger->target || strtol(another, NULL, 16) != gate->admitted))
        return "this session cannot make sure that it would leave that process unharmed. Use 'jetson-debug attach'";
    if (!ledger->target)
        return NULL;
    if (rsp_packet(item, "vKill;") || streq(item->body, "k"))
        return refuse_kill(gate, ledger);
    if (rsp_packet(item, "vRun") || rsp_packet(item, "R"))
        return "an attach starts no program. Use 'jetson-debug run'";
    if ((rsp_packet(item, "G") || rsp_packet(item, "P")) && (!ledger->native || ledger->tracker.non_stop))
        return ledger->native ? "in non-stop mode, a function call or a changed register could not be undone if the "
                                "session were lost"
                              : "in a 32-bit process, a function call or a changed register could not be undone if the "
                                "session were lost";
    gate->memory_checked &= !rsp_resumes(item);
    if (rsp_packet(item, "Z0,") && !gate->memory_checked && !(gate->memory_checked = !shares_memory(ledger->target)))
        return "another process shares this one's memory, and would die of a breakpoint. Use 'hbreak'";
    return NULL;
}

struct ruling gate_rule(struct gate *gate, const struct ledger *ledger, const struct rsp_item *item) {
    if (item->kind != RSP_PACKET)
        return (struct ruling){0};
    if (is_monitor_command(item, GDB_ALLOW_KILL) || is_monitor_command(item, GDB_FORBID_KILL)) {
        gate->may_kill = is_monitor_command(item, GDB_ALLOW_KILL);
        /* An error ends gdb's `run` before that has given up the GPU. */
        return gate->may_kill || !ledger->target ? (struct ruling){.answer = xstrdup("OK")}
                                                 : (struct ruling){.refusal = refuse_kill(gate, ledger)};
    }
    if (rsp_packet(item, "QPassSignals:"))
        replace(&gate->passed_signals, xstrdup(item->body));
    /* A child that gdb followed or held would not be in the ledger. The server's guard lets each go instead. */
    if (gate->admitted && rsp_packet(item, "qSupported"))
        return (struct ruling){.rewritten = SWAPPED(item->body, ";fork-events+", "", ";vfork-events+", "")};
    const char *which = rsp_packet(item, "D;");
    if (ledger->target && (streq(item->body, "D") || (which && strtol(which, NULL, 16) == ledger->target)))
        return (struct ruling){.detaches = true};
    return (struct ruling){.refusal = refuse(gate, ledger, item)};
}
