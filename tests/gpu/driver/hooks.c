#include "hooks.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "board.h"
#include "connection.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* The server looks all of these up, and cuda-gdb aborts if it finds only some. */
EXPORT volatile uint32_t cudbgIpcFlag, cudbgRpcEnabled, cudbgApiClientPid, cudbgApiClientRevision, cudbgSessionId,
    cudbgDebuggerInitialized, cudbgDetachSuspendedDevicesMask, cudbgEnableIntegratedMemcheck, cudbgEnableLaunchBlocking,
    cudbgEnablePreemptionDebugging, cudbgDebuggerCapabilities, cudbgResumeForAttachDetach;
EXPORT volatile uint64_t cudbgReportedDriverApiErrorCode, cudbgReportedDriverInternalErrorCode;
EXPORT char cudbgInjectionPath[4096];
/* At 1, gdb lets the program run while it fetches the modules of an attach. */
EXPORT volatile uint32_t cudbgAttachHandlerAvailable = 1;

/* gdb puts a breakpoint in each. */
EXPORT void cudbgReportDriverApiError(void) {
}

EXPORT void cudbgReportDriverInternalError(void) {
}

enum { INVALID_DEVICE = 0x0b, ALL_DEVICES_WATCHDOGGED = 0x18, ATTACH_NOT_POSSIBLE = 0x28 };
enum { BEAT_MICROSECONDS = 5000 };

static char *back_end;

/* gdb makes a thread call this wherever it has stopped, so it must take no lock, not even that of malloc(). */
static void call_debugger(bool attach) {
    /* Without its back end a real driver has been seen to run past every breakpoint, and say nothing. */
    if (!back_end || access(back_end, R_OK) < 0)
        return;
    struct signal signal = {
        .kind = attach ? SIGNAL_ATTACH : SIGNAL_START, .flags_set = true, .wishes = cudbgDebuggerCapabilities};
    if (!board_may_open("dbg"))
        signal.refusal = INVALID_DEVICE;
    else if (board_has_watchdog() && !cudbgEnablePreemptionDebugging)
        signal.refusal = ALL_DEVICES_WATCHDOGGED;
    snprintf(signal.folder, sizeof signal.folder, "%s/cuda-dbg/%u/session%u",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", cudbgApiClientPid, cudbgSessionId);
    cudbgIpcFlag = cudbgDebuggerInitialized = 1;
    connection_signal(&signal);
}

EXPORT void cudbgApiAttach(void) {
    /* The name tells a test that it has come this far. */
    if (board_has_quirk("hang") && prctl(PR_SET_NAME, "hung") == 0)
        pause();
    /* So a debugger that left the driver in debug mode keeps the next one out. */
    cudbgReportedDriverInternalErrorCode = cudbgDebuggerInitialized ? ATTACH_NOT_POSSIBLE : 0;
    if (!cudbgDebuggerInitialized)
        call_debugger(true);
}

EXPORT void cudbgApiDetach(void) {
    cudbgResumeForAttachDetach = !board_has_quirk("quick-detach");
    connection_signal(
        &(struct signal){.kind = SIGNAL_DETACH, .flags_set = true, .needs_cleanup = cudbgResumeForAttachDetach});
}

static void *beat(void *unused) {
    for (;; usleep(BEAT_MICROSECONDS))
        connection_signal(
            &(struct signal){.kind = SIGNAL_BEAT,
                             .wishes = cudbgDebuggerCapabilities,
                             .flags_set = cudbgIpcFlag || cudbgDebuggerInitialized || cudbgDebuggerCapabilities});
    return unused;
}

void hooks_start(void) {
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    back_end = beside_driver("libcudadebugger.so.1");
    /* The program's signals are not for the driver's thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_create(&thread, NULL, beat, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cudbgIpcFlag && cudbgRpcEnabled)
        call_debugger(false);
}
