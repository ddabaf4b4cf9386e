#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/local/container_report.h"
#include "cli/local/local.h"
#include "commands.h"
#include "rules/rules.h"

/* A trial as root would prove nothing about the user who called sudo. */
static int become_subject(const struct subject *subject) {
    if (subject->identity.uid == geteuid())
        return 0;
    if (geteuid() != 0)
        return fail("only root can prove for another user; use sudo");
    AUTO_ACCOUNT struct account account = {0};
    if (account_find(NULL, subject->user, 0, &account))
        setenv("HOME", account.home, 1);
    unsetenv("TMPDIR");
    unsetenv("LD_LIBRARY_PATH");
    /* The trial starts this program again through /proc, which a change of identity closes. */
    if (!identity_assume(subject->has_login ? &subject->login : &subject->identity) || prctl(PR_SET_DUMPABLE, 1) < 0 ||
        chdir("/") < 0)
        return fail("cannot become %s: %s", subject->user, strerror(errno));
    return 0;
}

int command_check(const struct options *options) {
    AUTO_LOCAL struct local local = {0};
    AUTO_PROOF struct proof_facts proof = {0};
    AUTO_FINDINGS struct findings findings = {0};
    if (options->container) {
        AUTO_JSON json_t *report =
            container_report(options, options->prove ? JOB_PROVE : JOB_REPORT, json_object(), NULL);
        return report ? console_report(report, options) : -1;
    }
    if (options->prove && options->rootfs)
        return fail("--prove runs the board's programs, and --root runs nothing; give one of them");
    if (local_probe(options, true, &local) < 0 || (options->prove && become_subject(&local.facts->subject) < 0))
        return -1;
    if (options->prove)
        proof = proof_run(NULL, local.facts);
    rules_board(local.facts, &findings);
    if (options->prove)
        rules_proof(local.facts, &proof, &findings);
    AUTO_JSON json_t *report = report_make(local.facts, &findings);
    return console_report(report, options);
}
