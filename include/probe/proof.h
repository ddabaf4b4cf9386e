/* Trial in place of prediction. libcuda is loaded in a child with a deadline, never in the caller. */
#pragma once

#include "probe/facts.h"

struct proof_facts {
    char *driver_failure; /* null when the driver ran a kernel */
    struct version driver;
    int sm;
    bool watchdog, preemption;
    char *debugger;           /* the cuda-gdb that was tried, or null when there was none to try */
    char *breakpoint_failure; /* null when it stopped in the kernel */
    bool ran_past;            /* the kernel ended without that stop */
    struct strv transcript;   /* the last lines of a failed try */
};

/* Runs the trials as this process. What the driver says about itself replaces what the facts had inferred. */
struct proof_facts proof_run(const char *rootfs, struct facts *facts);
void proof_free(struct proof_facts *proof);
#define AUTO_PROOF CLEANUP(proof_free)

/* The child. A program that calls proof_run() must pass `PROGRAM trial LIBCUDA` on to this. */
#define TRIAL_COMMAND "trial"
int trial_main(const char *libcuda);
enum { TRIAL_THREADS = 7 };
