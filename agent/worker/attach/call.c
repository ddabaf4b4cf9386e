#include "call.h"

#include <unistd.h>

#include "base/text.h"
#include "rsp/registers.h"

void call_begin(struct talk *talk, uint64_t function, uint64_t returns_to) {
    struct ledger *ledger = talk->ledger;
    struct function_call *call = &ledger->calls[0];
    const char *thread = after_prefix(talk_ask(talk, "qC"), "QC");
    if (!thread || !ledger->native || ledger->tracker.non_stop)
        return;
    snprintf(call->thread, sizeof call->thread, "%s", thread);
    AUTO_FREE char *registers = xstrdup(talk_ask(talk, "g"));
    if (!registers || !registers_stack(registers) || strlen(registers) >= sizeof call->registers)
        return;
    memcpy(call->registers, registers, strlen(registers) + 1);
    AUTO_CLOSE int memory = ledger_open_memory(ledger);
    uint64_t slot = registers_prepare_call(registers, function, returns_to);
    if (slot && pwrite(memory, &returns_to, sizeof returns_to, (off_t)slot) != sizeof returns_to)
        return;
    call->stack = registers_stack(registers);
    call->returns_to = returns_to;
    call->fault = 0;
    call->parked = false;
    call->phase = CALL_EDITED;
    if (streq(talk_ask(talk, "G%s", registers), "OK"))
        call->phase = CALL_RUNNING;
}

static void call_end(struct talk *talk, struct function_call *call) {
    if (call->returns_to)
        talk_ask(talk, "z0,%jx,%x", (uintmax_t)call->returns_to, TRAP_KIND);
    const char *now = streq(talk_ask(talk, "Hg%s", call->thread), "OK") ? talk_ask(talk, "g") : NULL;
    if (now && call->phase == CALL_RUNNING && !call->fault)
        registers_end_sleep(call->registers, now, (uint32_t)ledger_peek(talk->ledger, registers_pc(call->registers)));
    /* A function can leave by longjmp() or an exception, and the thread has then gone its own way. */
    if (now && (call->phase == CALL_EDITED || call->fault || registers_stack(now) <= call->stack))
        talk_ask(talk, "G%s", call->registers);
    /* If the server has died, the next one finds the call as it was. */
    if (!talk->lost)
        call->phase = CALL_NONE;
}

bool calls_advance(struct talk *talk) {
    const struct tracker *tracker = &talk->ledger->tracker;
    bool any = false;
    CALLS_FOREACH(call, talk->ledger)
        if (call->phase == CALL_EDITED || (call->phase == CALL_RUNNING && call->fault))
            call_end(talk, call);
    CALLS_FOREACH(call, talk->ledger) {
        any |= call->phase == CALL_RUNNING;
        /* Where gdb has a call return to the stack, that faults by itself. */
        if (call->phase == CALL_RUNNING && call->returns_to &&
            !streq(talk_ask(talk, "Z0,%jx,%x", (uintmax_t)call->returns_to, TRAP_KIND), "OK"))
            return false;
    }
    if (!any || !talk_run(talk))
        return false;
    CALLS_FOREACH(call, talk->ledger)
        if (call->phase == CALL_RUNNING && streq(tracker->thread, call->thread) && tracker->signal == GDB_SIGTRAP)
            call->phase = CALL_EDITED;
    return true;
}

void calls_end(struct talk *talk) {
    CALLS_FOREACH(call, talk->ledger)
        if (call->phase == CALL_EDITED || call->phase == CALL_RUNNING)
            call_end(talk, call);
}
