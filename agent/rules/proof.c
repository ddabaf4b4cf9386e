#include "rules/rules.h"
#include "rules/scanner.h"
#include "wording.h"

static void overrule_predictions(struct findings *findings) {
    static const char *const settled[] = {"container.runtime", "gpu.driver",       "gpu.access",
                                          "gpu.debug-node",    "gpu.debug-access", "display.watchdog",
                                          "cuda.driver",       "cuda.versions",    "debugger.backend"};
    for (size_t i = 0; i < COUNT(settled); i++) {
        struct finding *finding = findings_get(findings, settled[i]);
        if (finding && (finding->state == STATE_FAIL || finding->state == STATE_UNKNOWN)) {
            replace(&finding->summary, xformat("%s; but the trial worked", finding->summary));
            finding->state = finding->state == STATE_FAIL ? STATE_WARN : STATE_PASS;
        }
    }
}

/* Of the checks that the debugger's error points to, the likeliest of those that are worst off here. */
static const struct finding *suspect_of(const struct proof_facts *proof, const struct findings *findings) {
    AUTO_FREE char *text = strv_join(&proof->transcript, "\n");
    const struct finding *suspect = NULL;
    AUTO_SCANNER struct sign_scanner scanner = {0};
    signs_scan(&scanner, text, strlen(text));
    signs_scan(&scanner, NULL, 0);
    VEC_FOREACH(pattern, scanner.patterns) {
        const struct sign *sign = pattern->sign;
        bool tells = !suspect && pattern->count && sign->rank != SIGN_WEAK && !sign->harmless;
        for (size_t i = 0; tells && i < MAX_SUSPECTS; i++) {
            const struct finding *finding = findings_get(findings, sign->suspects[i]);
            if (finding && (!suspect || (finding->state >= STATE_WARN && finding->state > suspect->state)))
                suspect = finding;
        }
    }
    /* A kernel can end before the debugger has printed its error. */
    const struct finding *access = findings_get(findings, "gpu.debug-access");
    return !suspect && proof->ran_past && access && access->state == STATE_FAIL ? access : suspect;
}

static void explain_refusal(const struct facts *facts, const struct proof_facts *proof, struct findings *findings) {
    struct finding *finding = findings_add(findings, "proof.breakpoint", STATE_FAIL, "%s", proof->breakpoint_failure);
    const struct finding *suspect = suspect_of(proof, findings);
    strv_extend(&finding->evidence, proof->transcript.items);
    if (suspect && suspect->state >= STATE_WARN) {
        replace(&finding->summary, xformat("%s. The cause: %s", finding->summary, suspect->summary));
        finding_advise(finding, "Cure %s, as its check says.", suspect->check->id);
    } else if (suspect) {
        finding_advise(finding, "The usual cause (%s): %s %s", suspect->check->id, suspect->check->cause,
                       suspect->check->cure);
    } else if (proof->ran_past && !facts->cuda.libraries.backend) {
        replace(&finding->summary, xformat("%s. The likely cause: libcudadebugger.so.1 is missing", finding->summary));
        finding_advise(finding, "%s", catalogue_find("debugger.backend")->cure);
    } else {
        finding_advise(finding, "Cure the other checks that fail, or give these lines to 'jetson-debug explain'.");
    }
}

void rules_proof(const struct facts *facts, const struct proof_facts *proof, struct findings *findings) {
    struct finding *finding = NULL;
    if (proof->driver_failure) {
        finding = findings_add(findings, "proof.driver", STATE_FAIL, "The driver did not run a kernel: %s",
                               proof->driver_failure);
        finding_advise(finding, "Cure the other checks that fail. If none does, the kernel's log may say why.");
    } else {
        finding = findings_add(findings, "proof.driver", STATE_PASS, "Driver %s ran a kernel", RELEASE(proof->driver));
    }
    if (proof->driver.parts)
        strv_format(&finding->evidence,
                    "The driver reports CUDA %s, compute capability %d.%d, watchdog %s, preemption %s",
                    RELEASE(proof->driver), proof->sm / 10, proof->sm % 10, proof->watchdog ? "on" : "off",
                    proof->preemption ? "supported" : "not supported");

    if (proof->driver_failure) {
        findings_add(findings, "proof.breakpoint", STATE_SKIP, "Not tried, because no kernel runs");
    } else if (!proof->debugger) {
        AUTO_FREE char *package =
            versioned_package("cuda-gdb", facts->cuda.chosen ? facts->cuda.chosen->version : proof->driver);
        finding =
            findings_add(findings, "proof.breakpoint", STATE_UNKNOWN, "Not tried, because %s",
                         facts->container ? "the container has no cuda-gdb that starts" : "the board has no cuda-gdb");
        advise_install(facts, finding, package, "cuda-gdb");
    } else if (proof->breakpoint_failure) {
        explain_refusal(facts, proof, findings);
    } else {
        findings_add(findings, "proof.breakpoint", STATE_PASS, "cuda-gdb stopped inside it");
        overrule_predictions(findings);
    }
}
