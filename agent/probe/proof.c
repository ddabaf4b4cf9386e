#include "probe/proof.h"

#include <unistd.h>

#include "base/path.h"
#include "base/self.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/debugger.h"
#include "probe/process.h"
#include "probe/rootfs.h"

enum { DRIVER_TIMEOUT_MS = 10000, BREAKPOINT_TIMEOUT_MS = 60000, TRANSCRIPT_LINES = 6 };

static void try_driver(char *const *trial, char *const *environment, struct proof_facts *proof) {
    AUTO_BUFFER struct buffer output = {0};
    int r = spawn_capture((struct spawn){.argv = trial, .env = environment}, NULL, DRIVER_TIMEOUT_MS, &output);
    const char *at = after_prefix(strstr(buffer_text(&output), "driver-facts "), "driver-facts ");
    if (at) {
        proof->driver = version_parse(at, &at);
        char *end = NULL;
        proof->sm = (int)strtol(at, &end, 10);
        proof->watchdog = strtol(end, &end, 10) != 0;
        proof->preemption = strtol(end, &end, 10) != 0;
    }
    if (r != 0 || !at || !strstr(at, "kernel-ran"))
        proof->driver_failure = spawn_failure(r, &output);
}

static void try_breakpoint(const char *gdb, char *const *trial, char *const *environment, struct proof_facts *proof) {
    AUTO_FREE char *dead = debugger_ask(gdb, &(struct gdb_traits){0});
    if (dead) {
        proof->breakpoint_failure = xformat("cuda-gdb does not start: %s", dead);
        return;
    }
    AUTO_STRV struct strv argv = {0};
    AUTO_BUFFER struct buffer output = {0};
    /* blockDim has a value only while a kernel is in focus. */
    STRV_ADD_ALL(&argv, gdb, "-nx", "-q", "-batch", "-ex", "set cuda break_on_launch application", "-ex", "run", "-ex",
                 "printf \"stopped-in-block-of %d.\\n\", blockDim.x", "--args");
    strv_extend(&argv, trial);
    int r = debugger_capture(argv.items, environment, NULL, NULL, BREAKPOINT_TIMEOUT_MS, &output);
    AUTO_FREE char *sign = xformat("stopped-in-block-of %d.", TRIAL_THREADS);
    if (r >= 0 && strstr(buffer_text(&output), sign))
        return;

    AUTO_FREE char *failure = spawn_failure(r, &output);
    proof->ran_past = strstr(buffer_text(&output), "kernel-ran");
    if (proof->ran_past)
        replace(&failure, xstrdup("the kernel ran to its end"));
    else if (r >= 0 && strstr(buffer_text(&output), "CUDBG_ERROR"))
        replace(&failure, xstrdup("its back end reported an error"));
    proof->breakpoint_failure = xformat("cuda-gdb did not stop in a kernel: %s", failure);
    AUTO_STRV struct strv lines = strv_of(buffer_text(&output), "\r\n");
    for (size_t i = 0; i < lines.count && proof->transcript.count < 2 * (size_t)TRANSCRIPT_LINES; i++)
        if (i + TRANSCRIPT_LINES >= lines.count || strstr(lines.items[i], "CUDBG_ERROR"))
            strv_format(&proof->transcript, "%.300s", lines.items[i]);
}

static char *locate(const char *rootfs, const char *folder, const char *name) {
    AUTO_FREE char *path = path_under(folder, name);
    char *real = NULL;
    return rootfs_has_file(rootfs, path) && rootfs_locate(rootfs, path, &real) == 0 ? real : NULL;
}

struct proof_facts proof_run(const char *rootfs, struct facts *facts) {
    struct proof_facts proof = {0};
    const struct toolkit *toolkit = facts->cuda.chosen;
    bool compat = facts->subject.via_agent && toolkit && toolkit->compat;
    AUTO_STRV struct strv ours =
        compat ? environment_with(environ, PATH("LD_LIBRARY_PATH=%s%s", rootfs ? rootfs : "", toolkit->compat))
               : (struct strv){0};
    AUTO_STRV struct strv environment = environment_with(compat ? ours.items : environ, "SHELL=/bin/sh");

    /* In a container we start with a library path of our own, in place of the variable's. */
    AUTO_FREE char *libcuda = facts->container && compat ? locate(rootfs, toolkit->compat, "libcuda.so.1")
                              : (rootfs || facts->container) && facts->cuda.libraries.libcuda
                                  ? locate(rootfs, "/", facts->cuda.libraries.libcuda)
                                  : NULL;
    AUTO_STRV struct strv trial = {0};
    self_add_command(&trial);
    STRV_ADD_ALL(&trial, TRIAL_COMMAND, libcuda ? libcuda : "libcuda.so.1");
    try_driver(trial.items, environment.items, &proof);
    if (facts->gpu.asleep)
        facts_probe_gpu(rootfs, facts);
    if (proof.sm > 0)
        facts->board.sm = proof.sm;
    if (proof.driver.parts && !compat && !facts->cuda.compat_in_use)
        facts->cuda.driver = proof.driver;

    AUTO_FREE char *folder = facts->cuda.lent ? path_folder(facts->cuda.server->path)
                             : toolkit        ? path_under(toolkit->path, "bin")
                                              : NULL;
    proof.debugger = folder && !proof.driver_failure ? locate(rootfs, folder, "cuda-gdb") : NULL;
    /* A session would go on with the host's. */
    AUTO_FREE char *unfit =
        proof.debugger && facts->cuda.lent ? debugger_ask(proof.debugger, &(struct gdb_traits){0}) : NULL;
    if (unfit)
        replace(&proof.debugger, NULL);
    if (proof.debugger)
        try_breakpoint(proof.debugger, trial.items, environment.items, &proof);
    return proof;
}

void proof_free(struct proof_facts *proof) {
    FREE_ALL(proof->driver_failure, proof->debugger, proof->breakpoint_failure);
    strv_free(&proof->transcript);
}
