#include "ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "rsp/cuda.h"
#include "rsp/registers.h"

int ledger_open_memory(const struct ledger *ledger) {
    AUTO_FREE char *path = xformat("/proc/%d/mem", ledger->target);
    return open(path, O_RDWR | O_CLOEXEC);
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
    ledger->reached_backend = true;
    ledger->major = request->major;
    return (request->number != CUDA_SET_BREAKPOINT && request->number != CUDA_UNSET_BREAKPOINT) ||
           note_breakpoint(ledger, (struct breakpoint){.type = BREAKPOINT_DEVICE,
                                                       .kind = request->first,
                                                       .address = request->address,
                                                       .lifted = request->number == CUDA_UNSET_BREAKPOINT});
}

/* gdb sets up a call, and later takes it down, one register at a time. */
static void note_registers(struct ledger *ledger, const char *registers, struct buffer *to_server) {
    struct function_call *call = &ledger->call;
    if (call->phase == CALL_NONE) {
        call->phase = CALL_ASKED;
        memcpy(call->thread, ledger->tracker.thread, sizeof call->thread);
        rsp_add_packet(to_server, "g");
        buffer_add_text(to_server, ledger->tracker.no_acks ? "" : "+");
    } else if (streq(call->thread, ledger->tracker.thread)) {
        call->phase = streq(call->registers, registers) ? CALL_NONE : CALL_EDITED;
    } else {
        return;
    }
    call->pc = registers_pc(registers);
    call->stack = registers_stack(registers);
    call->returns_to = registers_return_address(registers);
}

/* Other edits, such as those of `jump` and `return`, are the user's own, and stand once the thread has run. */
static void note_resumption(struct function_call *call) {
    bool calls = call->stack < registers_stack(call->registers) && call->pc != registers_pc(call->registers);
    if (call->phase == CALL_EDITED)
        call->phase = calls ? CALL_RUNNING : CALL_NONE;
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
    const char *detached = rsp_packet(item, "D;") ? rsp_packet(item, "D;") : rsp_packet(item, "vKill;");
    ledger->detaching = streq(item->body, "D") || (detached && strtol(detached, NULL, 16) == ledger->target);
    if (rsp_packet(item, "qnv.") && !ledger->initialize[0])
        snprintf(ledger->initialize, sizeof ledger->initialize, "%s", item->body);
    if (rsp_packet(item, "G") && ledger->native && !ledger->tracker.non_stop)
        note_registers(ledger, item->body + 1, to_server);
    if (rsp_resumes(item))
        note_resumption(&ledger->call);
    if (rsp_packet(item, "Z") || rsp_packet(item, "z"))
        return note_host_breakpoint(ledger, item->body);
    return !cuda_read_request(item, &request) || note_request(ledger, &request);
}

static bool has_ended(const struct ledger *ledger, const struct rsp_item *item) {
    const char *stop = item->kind == RSP_PACKET ? item->body : rsp_notice(item, "Stop:");
    const char *process = stop && *stop && strchr("WX", *stop) ? strstr(stop, ";process:") : NULL;
    return process && ledger->tracker.exited && strtol(process + strlen(";process:"), NULL, 16) == ledger->target;
}

bool ledger_from_server(struct ledger *ledger, const struct rsp_item *item) {
    struct function_call *call = &ledger->call;
    if (item->kind == RSP_PACKET && call->phase == CALL_ASKED) {
        bool whole = item->body_length < sizeof call->registers && registers_stack(item->body);
        snprintf(call->registers, sizeof call->registers, "%s", item->body);
        call->phase = whole ? CALL_EDITED : CALL_NONE;
        return false;
    }
    tracker_from_server(&ledger->tracker, item);
    const char *version =
        rsp_packet(item, "PacketSize=") ? after_prefix(strstr(item->body, "CUDAVersion="), "CUDAVersion=") : NULL;
    if (version)
        ledger->major = (uint32_t)strtoul(version, NULL, 10);
    /* After an exec, the old addresses mean other code. */
    if (rsp_packet(item, "T05exec:") || rsp_notice(item, "Stop:T05exec:"))
        ledger->breakpoint_count = 0;
    bool refused = ledger->attaching && rsp_packet(item, "E");
    ledger->attaching &= item->kind != RSP_PACKET;
    /* From now on the process, or its pid, may be another's. */
    if (refused || has_ended(ledger, item) ||
        (ledger->detaching && item->kind == RSP_PACKET && streq(item->body, "OK"))) {
        ledger->target = 0;
        ledger->breakpoint_count = 0;
        ledger->call.phase = CALL_NONE;
        ledger->initialize[0] = '\0';
        ledger->detaching = ledger->reached_backend = false;
    }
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
