#include "detach.h"

#include <signal.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "call.h"
#include "driver.h"
#include "probe/process.h"
#include "rescue.h"
#include "wire/job.h"

/* For each of: a call that gdb left, the back end's start, our own call, and the driver's cleanup. */
enum { STEP_MS = DETACH_MS / 5 };

/* -1 when there is no such process. */
static pid_t tracer_of(pid_t pid) {
    AUTO_PROCESS struct process process = {.tracer = -1};
    process_read(pid, &process);
    return process.tracer;
}

pid_t detach_holder(pid_t pid, pid_t server) {
    pid_t tracer = pid > 0 ? tracer_of(pid) : 0;
    return tracer > 0 && getsid(tracer) == server ? tracer : 0;
}

/* The list has all but the debugger's own signals, and the withheld ones. */
static void set_signals(struct talk *talk, const char *name, uint32_t withheld) {
    AUTO_BUFFER struct buffer list = {0};
    withheld |= 1 << GDB_SIGTRAP | 1 << GDB_SIGSTOP | 1 << GDB_SIGURG;
    for (unsigned number = 0; number < 0x97; number++)
        if (number >= 32 || !(withheld >> number & 1))
            buffer_format(&list, "%x;", number);
    talk_ask(talk, "%s:%s", name, list.data);
}

static void lift_host_breakpoints(struct talk *talk) {
    if (talk->ledger->tracker.multiprocess)
        talk_ask(talk, "Hgp%x.0", (unsigned)talk->ledger->target);
    LEDGER_FOREACH(each, talk->ledger)
        if (each->type != BREAKPOINT_DEVICE)
            talk_ask(talk, "z%u,%jx,%x", each->type, (uintmax_t)each->address, each->kind);
}

/* The function may wait for the GPU, or for a thread that waits for us. */
static void finish_calls(struct backend *backend) {
    for (int64_t until = now_ms() + STEP_MS; calls_advance(backend->talk) && now_ms() < until;)
        if (backend->talk->ledger->reached_backend)
            backend_release(backend);
    calls_end(backend->talk);
}

static bool in_debug_mode(const struct ledger *ledger, const struct driver *driver) {
    return ledger->initialize[0] &&
           (driver_get(driver, DRIVER_CALLS_DEBUGGER) || driver_get(driver, DRIVER_INITIALIZED));
}

/* The server asks the driver for them before gdb's attach has begun, and the next debugger may not know them. */
static void withdraw_capabilities(const struct ledger *ledger, const struct driver *driver) {
    if (ledger->initialize[0])
        driver_clear(driver, DRIVER_CAPABILITIES);
}

/* gdb may have gone in the middle of its attach. */
static void reach_backend(struct talk *talk) {
    struct ledger *ledger = talk->ledger;
    for (int64_t until = now_ms() + STEP_MS; !ledger->reached_backend && !talk->lost && now_ms() < until; usleep(1000))
        ledger->reached_backend = cuda_is_initialized(talk_ask(talk, "%s", ledger->initialize));
}

/* The steps and their order are cuda-gdb's. The server finalises the back end as it detaches. */
static void leave_debug_mode(struct backend *backend, const struct driver *driver) {
    reach_backend(backend->talk);
    backend_tell(backend, CUDA_CLEAR_ATTACH_STATE, 0);
    backend_release(backend);
    driver_clear(driver, DRIVER_SUSPENDED_DEVICES);
    if (driver->addresses[DRIVER_DETACH] && driver->addresses[DRIVER_ATTACH])
        call_begin(backend->talk, driver->addresses[DRIVER_DETACH], driver->addresses[DRIVER_ATTACH]);
    finish_calls(backend);

    uint32_t cleanup = driver_get(driver, DRIVER_NEEDS_CLEANUP);
    bool cleaning = cleanup && backend_tell(backend, CUDA_CLEAN_UP, cleanup);
    driver_clear(driver, DRIVER_CAPABILITIES);
    driver_clear(driver, DRIVER_INITIALIZED);
    for (int64_t until = now_ms() + STEP_MS;
         cleaning && !backend->detached && now_ms() < until && talk_run(backend->talk);)
        backend_release(backend);
    driver_clear(driver, DRIVER_CALLS_DEBUGGER);
}

static bool detach_through_server(struct backend *backend, const struct driver *driver) {
    struct talk *talk = backend->talk;
    struct ledger *ledger = talk->ledger;
    set_signals(talk, "QPassSignals", GDB_FAULTS);
    /* A call can end in a fault. If a thread has really faulted, it will again. */
    set_signals(talk, "QProgramSignals", 1 << GDB_SIGINT | GDB_FAULTS);
    lift_host_breakpoints(talk);
    if (ledger->reached_backend) {
        backend_disarm(backend);
        backend_release(backend);
    }
    finish_calls(backend);
    /* Another server cannot reach the back end, so then it takes the FIFOs. */
    if (in_debug_mode(ledger, driver) && (!backend->fifos || ledger->reached_backend))
        leave_debug_mode(backend, driver);
    withdraw_capabilities(ledger, driver);
    /* This takes back the SIGSTOP of a Ctrl-C that gdb did not wait for. */
    kill(ledger->target, SIGCONT);
    return streq(ledger->tracker.multiprocess ? talk_ask(talk, "D;%x", (unsigned)ledger->target) : talk_ask(talk, "D"),
                 "OK");
}

bool detach_for_gdb(struct ledger *ledger, int fd) {
    struct talk talk;
    struct backend backend = {.talk = &talk};
    CLEANUP(driver_close) struct driver driver = driver_open(ledger);
    /* cuda-gdb has left the GPU by now, unless its attach failed halfway. */
    ledger->reached_backend &= in_debug_mode(ledger, &driver);
    ledger_settle_edits(ledger);
    bool detached =
        talk_begin(&talk, ledger, fd, true, now_ms() + DETACH_MS) && detach_through_server(&backend, &driver);
    talk_end(&talk);
    if (detached)
        ledger_forget_target(ledger);
    return detached;
}

bool detach_keep_backend(struct ledger *ledger, int fd) {
    struct talk talk;
    struct backend backend = {.talk = &talk};
    CLEANUP(driver_close) struct driver driver = driver_open(ledger);
    if (!ledger->reached_backend || !in_debug_mode(ledger, &driver))
        return false;
    if (talk_begin(&talk, ledger, fd, true, now_ms() + DETACH_MS)) {
        backend_disarm(&backend);
        backend_release(&backend);
    }
    talk_end(&talk);
    return true;
}

/* All that can be done without holding the process, which is all but the call of cudbgApiDetach(). */
static void detach_without_server(struct backend *backend, const struct driver *driver) {
    struct ledger *ledger = backend->talk->ledger;
    withdraw_capabilities(ledger, driver);
    if (!in_debug_mode(ledger, driver))
        return;
    driver_clear(driver, DRIVER_CALLS_DEBUGGER);
    driver_clear(driver, DRIVER_INITIALIZED);
    if (!ledger->reached_backend)
        return;
    backend_disarm(backend);
    backend_tell(backend, CUDA_CLEAR_ATTACH_STATE, 0);
    backend_release(backend);
}

static bool has_open_call(struct ledger *ledger) {
    bool open = false;
    CALLS_FOREACH(call, ledger) {
        call->phase = call->phase == CALL_ASKED || call->parked ? CALL_NONE : call->phase;
        open |= call->phase != CALL_NONE;
    }
    return open;
}

/* The process stands still meanwhile. Only a server can restore a thread or call the driver, so that takes another. */
static void detach_after_server(struct ledger *ledger, const struct lost_session *session,
                                const struct driver *driver) {
    struct talk talk = {.ledger = ledger, .fd = -1, .lost = true, .deadline = now_ms() + DETACH_MS};
    struct backend backend = {.talk = &talk, .fifos = session->fifos};
    struct rescuer rescuer = {.fd = -1};
    detach_freeze(ledger, session->server);
    ledger_repair_code(ledger);
    if (detach_holder(ledger->target, session->server))
        kill(-session->server, SIGKILL);
    for (int64_t until = now_ms() + STEP_MS; tracer_of(ledger->target) > 0 && now_ms() < until;)
        usleep(1000);
    rescue_debug_registers(ledger);
    ledger->reached_backend = session->fifos->requests >= 0;
    ledger->own_packets = 0;
    ledger->tracker.running = ledger->tracker.no_acks = ledger->tracker.non_stop = false;
    bool takes_server = has_open_call(ledger) || (ledger->reached_backend && in_debug_mode(ledger, driver));
    if (takes_server && rescuer_start(&rescuer, session->server_path, ledger->target) &&
        talk_begin(&talk, ledger, rescuer.fd, true, talk.deadline) && talk_ask(&talk, "%s", ledger->features)) {
        kill(ledger->target, SIGCONT);
        detach_through_server(&backend, driver);
        talk_dismiss(&talk);
    }
    detach_without_server(&backend, driver);
    if (session->fifos->requests >= 0)
        backend_tell(&backend, CUDA_FINALIZE, 0);
    talk_end(&talk);
    rescuer_stop(&rescuer);
    /* This also takes back the SIGSTOPs by which the dead server was stopping threads. */
    kill(ledger->target, SIGCONT);
}

void detach_freeze(const struct ledger *ledger, pid_t server) {
    if (ledger->target && server && (tracer_of(ledger->target) == 0 || detach_holder(ledger->target, server)))
        kill(ledger->target, SIGSTOP);
}

void detach(struct ledger *ledger, const struct lost_session *session) {
    bool held = detach_holder(ledger->target, session->server);
    /* With no tracer the server has died, or has yet to take hold. */
    if (!held && tracer_of(ledger->target) != 0)
        return;
    ledger->tracker.running &= held;

    struct talk talk;
    struct backend backend = {.talk = &talk};
    CLEANUP(driver_close) struct driver driver = driver_open(ledger);
    /* The answers that gdb did not wait for may say that the process has ended. */
    if (talk_begin(&talk, ledger, session->fd, false, now_ms() + DETACH_MS) && ledger->target)
        detach_through_server(&backend, &driver);
    if (talk.lost && ledger->target)
        detach_after_server(ledger, session, &driver);
    else
        talk_dismiss(&talk);
    talk_end(&talk);
}
