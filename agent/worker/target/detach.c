#include "detach.h"

#include <signal.h>
#include <unistd.h>

#include "base/io.h"
#include "call.h"
#include "driver.h"
#include "probe/process.h"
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
static void finish_call(struct backend *backend) {
    for (int64_t until = now_ms() + STEP_MS; call_advance(backend->talk) && now_ms() < until;)
        if (backend->talk->ledger->reached_backend)
            backend_release(backend);
    call_end(backend->talk);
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
    finish_call(backend);

    uint32_t cleanup = driver_get(driver, DRIVER_NEEDS_CLEANUP);
    bool cleaning = cleanup && backend_tell(backend, CUDA_CLEAN_UP, cleanup);
    driver_clear(driver, DRIVER_CAPABILITIES);
    driver_clear(driver, DRIVER_INITIALIZED);
    for (int64_t until = now_ms() + STEP_MS;
         cleaning && !backend->detached && now_ms() < until && talk_run(backend->talk);)
        backend_release(backend);
    driver_clear(driver, DRIVER_CALLS_DEBUGGER);
}

static void detach_through_server(struct backend *backend, const struct driver *driver) {
    struct talk *talk = backend->talk;
    struct ledger *ledger = talk->ledger;
    set_signals(talk, "QPassSignals", 0);
    /* A call ends in one of the last two. If a thread has really faulted, it will again. */
    set_signals(talk, "QProgramSignals", 1 << GDB_SIGINT | 1 << GDB_SIGSEGV | 1 << GDB_SIGILL);
    lift_host_breakpoints(talk);
    if (ledger->reached_backend) {
        backend_disarm(backend);
        backend_release(backend);
    }
    finish_call(backend);
    if (in_debug_mode(ledger, driver))
        leave_debug_mode(backend, driver);
    withdraw_capabilities(ledger, driver);
    /* This takes back the SIGSTOP of a Ctrl-C that gdb did not wait for. */
    kill(ledger->target, SIGCONT);
    if (ledger->tracker.multiprocess)
        talk_ask(talk, "D;%x", (unsigned)ledger->target);
    else
        talk_ask(talk, "D");
}

/* All that can be done without holding the process, which is all but the call of cudbgApiDetach(). */
static void detach_without_server(struct backend *backend, const struct driver *driver,
                                  const struct backend_fifos *fifos) {
    struct ledger *ledger = backend->talk->ledger;
    withdraw_capabilities(ledger, driver);
    if (in_debug_mode(ledger, driver)) {
        driver_clear(driver, DRIVER_CALLS_DEBUGGER);
        driver_clear(driver, DRIVER_INITIALIZED);
    }
    if (fifos->requests < 0)
        return;
    backend->fifos = fifos;
    backend_disarm(backend);
    backend_tell(backend, CUDA_CLEAR_ATTACH_STATE, 0);
    backend_release(backend);
    backend_tell(backend, CUDA_FINALIZE, 0);
}

void detach(struct ledger *ledger, pid_t server, int fd, const struct backend_fifos *fifos) {
    bool held = detach_holder(ledger->target, server);
    /* With no tracer the server has died, or has yet to take hold. */
    if (!held && tracer_of(ledger->target) != 0)
        return;
    if (!held)
        ledger_repair_code(ledger);
    ledger->tracker.running &= held;

    struct talk talk;
    struct backend backend = {.talk = &talk};
    CLEANUP(driver_close) struct driver driver = driver_open(ledger);
    /* The answers that gdb did not wait for may say that it has detached after all. */
    if (talk_begin(&talk, ledger, fd, now_ms() + DETACH_MS) && ledger->target)
        detach_through_server(&backend, &driver);
    if (talk.lost && ledger->target) {
        ledger_repair_code(ledger);
        if (detach_holder(ledger->target, server))
            kill(-server, SIGKILL);
        detach_without_server(&backend, &driver, fifos);
    }
    talk_end(&talk);
}
