#include "ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "preload/names.h"
#include "rights.h"
#include "rsp/cuda.h"
#include "rsp/registers.h"

int ledger_open_memory(const struct ledger *ledger) {
    /* The process may make itself undumpable at any time, and the file is then root's. */
    int fd = open(PATH("/proc/%d/mem", ledger->target), O_RDWR | O_CLOEXEC);
    RAISED raised = fd < 0 && rights_raise();
    return raised ? open(PATH("/proc/%d/mem", ledger->target), O_RDWR | O_CLOEXEC) : fd;
}

uint64_t ledger_peek(const struct ledger *ledger, uint64_t address) {
    AUTO_CLOSE int memory = ledger_open_memory(ledger);
    uint64_t word = 0;
    return pread(memory, &word, sizeof word, (off_t)address) > 0 ? word : 0;
}

static bool note_breakpoint(struct ledger *ledger, struct breakpoint seen) {
    /* A lifted one stays listed while there is room: after a fork, gdb lifts them from the child alone. */
    struct breakpoint *spare = NULL;
    for (struct breakpoint *known = ledger->breakpoints; known < ledger->breakpoints + ledger->breakpoint_count;
         known++) {
        if (known->type == seen.type && known->address == seen.address && known->kind == seen.kind) {
            known->lifted = seen.lifted;
            return true;
        }
        if (known->lifted)
            spare = known;
    }
    if (seen.lifted)
        return true;
    AUTO_CLOSE int memory = seen.type == 0 ? ledger_open_memory(ledger) : -1;
    seen.saved = memory >= 0 && pread(memory, seen.original, TRAP_KIND, (off_t)seen.address) == TRAP_KIND;
    if (ledger->breakpoint_count < MAX_BREAKPOINTS)
        spare = &ledger->breakpoints[ledger->breakpoint_count++];
    if (spare)
        *spare = seen;
    return spare != NULL;
}

static bool note_host_breakpoint(struct ledger *ledger, const char *body) {
    if (body[1] < '0' || body[1] > '4' || body[2] != ',')
        return true;
    char *end = NULL;
    struct breakpoint seen = {
        .type = (unsigned)(body[1] - '0'), .address = strtoull(body + 3, &end, 16), .lifted = body[0] == 'z'};
    seen.kind = *end == ',' ? (unsigned)strtoul(end + 1, NULL, 16) : 0;
    return note_breakpoint(ledger, seen);
}

static bool note_request(struct ledger *ledger, const struct cuda_request *request) {
    ledger->reached_backend = request->number != CUDA_FINALIZE;
    ledger->major = request->major;
    return (request->number != CUDA_SET_BREAKPOINT && request->number != CUDA_UNSET_BREAKPOINT) ||
           note_breakpoint(ledger, (struct breakpoint){.type = BREAKPOINT_DEVICE,
                                                       .kind = request->first,
                                                       .address = request->address,
                                                       .lifted = request->number == CUDA_UNSET_BREAKPOINT});
}

void ledger_add_packet(struct ledger *ledger, struct buffer *to_server, const char *command, const char *argument) {
    rsp_add_packet(to_server, "%s%s", command, argument);
    buffer_add_text(to_server, ledger->tracker.no_acks ? "" : "+");
    ledger->own_packets++;
}

static struct function_call *call_of_thread(struct ledger *ledger, const char *thread) {
    CALLS_FOREACH(call, ledger)
        if (call->phase != CALL_NONE && streq(call->thread, thread))
            return call;
    return NULL;
}

/* The server keeps written registers to itself until the thread next runs. Were it to die before, the thread would go
 * on from the end of the call. The server passes over this notice, and its guard acts on it. */
static void have_guard_write(const struct function_call *call, struct buffer *to_server) {
    const char *dot = strchr(call->thread, '.');
    buffer_format(to_server, GUARD_REGISTERS "%s:%.*s;", dot ? dot + 1 : call->thread, GUARD_REGISTERS_TEXT,
                  call->registers);
}

/* gdb sets up a call, and later takes it down, one register at a time. */
static bool note_registers(struct ledger *ledger, const char *registers, struct buffer *to_server) {
    struct function_call *call = call_of_thread(ledger, ledger->tracker.thread);
    if (call && streq(call->registers, registers)) {
        have_guard_write(call, to_server);
        call->phase = CALL_NONE;
        return true;
    }
    for (size_t i = 0; !call && i < MAX_CALLS; i++)
        call = ledger->calls[i].phase == CALL_NONE ? &ledger->calls[i] : NULL;
    if (!call)
        return false;
    if (call->phase == CALL_NONE) {
        memcpy(call->thread, ledger->tracker.thread, sizeof call->thread);
        call->has_run = call->parked = false;
        call->fault = 0;
        ledger_add_packet(ledger, to_server, "g", "");
    }
    call->phase = call->phase == CALL_NONE ? CALL_ASKED : CALL_EDITED;
    call->pc = registers_pc(registers);
    call->stack = registers_stack(registers);
    call->returns_to = call->has_run ? call->returns_to : registers_return_address(registers);
    return true;
}

void ledger_park_calls(struct ledger *ledger, struct buffer *to_server) {
    CALLS_FOREACH(call, ledger)
        if ((call->parked = call->phase == CALL_RUNNING))
            have_guard_write(call, to_server);
}

/* Other edits, such as those of `jump` and `return`, are the user's own, and stand once the thread has run. */
void ledger_settle_edits(struct ledger *ledger) {
    CALLS_FOREACH(call, ledger) {
        call->parked = false;
        if (call->phase != CALL_EDITED)
            continue;
        bool calls = call->stack < registers_stack(call->registers) && call->pc != registers_pc(call->registers);
        call->phase = calls ? CALL_RUNNING : CALL_NONE;
        call->has_run = calls;
    }
}

char *ledger_unwind_crash(struct ledger *ledger, const struct rsp_item *item, struct buffer *to_server) {
    CALLS_FOREACH(call, ledger) {
        AUTO_FREE char *with_signal =
            call->phase != CALL_NONE && call->fault && rsp_resumes(item) ? xformat("C%02x", call->fault) : NULL;
        AUTO_FREE char *step_with_signal = with_signal ? xformat("S%02x", call->fault) : NULL;
        AUTO_FREE char *without = with_signal ? SWAPPED(item->body, with_signal, "c", step_with_signal, "s") : NULL;
        if (!without || streq(without, item->body))
            continue;
        ledger_add_packet(ledger, to_server, "Hg", call->thread);
        ledger_add_packet(ledger, to_server, "G", call->registers);
        ledger_add_packet(ledger, to_server, "Hg", ledger->tracker.thread);
        call->phase = CALL_NONE;
        return TAKE(without);
    }
    return NULL;
}

bool ledger_from_gdb(struct ledger *ledger, const struct rsp_item *item, struct buffer *to_server) {
    struct cuda_request request;
    tracker_from_gdb(&ledger->tracker, item);
    const char *another = rsp_packet(item, "vAttach;");
    /* We could not undo what is done to a second process. */
    if (another && ledger->target)
        return false;
    if (another) {
        ledger->target = (pid_t)strtol(another, NULL, 16);
        ledger->attaching = true;
    }
    if (!ledger->target || item->kind != RSP_PACKET)
        return true;
    ledger->killing = rsp_packet(item, "vKill;") && strtol(rsp_packet(item, "vKill;"), NULL, 16) == ledger->target;
    if (rsp_packet(item, "qSupported"))
        snprintf(ledger->features, sizeof ledger->features, "%s", item->body);
    if (rsp_packet(item, "qnv.") && !ledger->initialize[0])
        snprintf(ledger->initialize, sizeof ledger->initialize, "%s", item->body);
    if (rsp_packet(item, "G"))
        return note_registers(ledger, item->body + 1, to_server);
    if (rsp_resumes(item))
        ledger_settle_edits(ledger);
    if (rsp_packet(item, "Z") || rsp_packet(item, "z"))
        return note_host_breakpoint(ledger, item->body);
    return !cuda_read_request(item, &request) || note_request(ledger, &request);
}

static bool has_ended(const struct ledger *ledger, const struct rsp_item *item) {
    const char *stop = item->kind == RSP_PACKET ? item->body : rsp_notice(item, "Stop:");
    const char *process = stop && *stop && strchr("WX", *stop) ? strstr(stop, ";process:") : NULL;
    return process && ledger->tracker.exited && strtol(process + strlen(";process:"), NULL, 16) == ledger->target;
}

static void take_own_answer(struct ledger *ledger, const struct rsp_item *item) {
    ledger->own_packets--;
    CALLS_FOREACH(call, ledger)
        if (call->phase == CALL_ASKED) {
            bool whole = item->body_length < sizeof call->registers && registers_stack(item->body);
            snprintf(call->registers, sizeof call->registers, "%s", item->body);
            call->phase = whole ? CALL_EDITED : CALL_NONE;
        }
}

static void note_fault(struct ledger *ledger) {
    const struct tracker *tracker = &ledger->tracker;
    struct function_call *call = call_of_thread(ledger, tracker->thread);
    if (call && call->phase == CALL_RUNNING && !call->fault && tracker->signal > 0 && tracker->signal < 32 &&
        GDB_FAULTS >> tracker->signal & 1)
        call->fault = tracker->signal;
}

static void forget_code(struct ledger *ledger) {
    ledger->breakpoint_count = 0;
    memset(ledger->driver, 0, sizeof ledger->driver);
    CALLS_FOREACH(call, ledger)
        call->phase = CALL_NONE;
}

void ledger_forget_target(struct ledger *ledger) {
    forget_code(ledger);
    ledger->target = 0;
    ledger->initialize[0] = '\0';
    ledger->killing = ledger->reached_backend = false;
}

bool ledger_from_server(struct ledger *ledger, const struct rsp_item *item) {
    if (item->kind == RSP_PACKET && ledger->own_packets) {
        take_own_answer(ledger, item);
        return false;
    }
    tracker_from_server(&ledger->tracker, item);
    if (ledger->target && rsp_is_stop(item))
        note_fault(ledger);
    const char *version =
        rsp_packet(item, "PacketSize=") ? after_prefix(strstr(item->body, "CUDAVersion="), "CUDAVersion=") : NULL;
    if (version)
        ledger->major = (uint32_t)strtoul(version, NULL, 10);
    /* After an exec, the old addresses mean other code. */
    if (rsp_packet(item, "T05exec:") || rsp_notice(item, "Stop:T05exec:"))
        forget_code(ledger);
    bool refused = ledger->attaching && rsp_packet(item, "E");
    ledger->attaching &= item->kind != RSP_PACKET;
    if (refused || has_ended(ledger, item) || (ledger->killing && item->kind == RSP_PACKET && streq(item->body, "OK")))
        ledger_forget_target(ledger);
    return true;
}

void ledger_repair_code(const struct ledger *ledger) {
    AUTO_CLOSE int memory = ledger_open_memory(ledger);
    LEDGER_FOREACH(each, ledger) {
        unsigned char now[TRAP_KIND];
        if (each->saved && pread(memory, now, sizeof now, (off_t)each->address) == sizeof now &&
            memcmp(now, TRAP_CODE, TRAP_KIND) == 0 &&
            pwrite(memory, each->original, TRAP_KIND, (off_t)each->address) < 0)
            return;
    }
}
