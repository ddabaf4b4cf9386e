/* The jobs that answer with a report. */
#include "report/report.h"
#include "rules/rules.h"
#include "worker/target/launch.h"

int job_status(struct worker *worker) {
    AUTO_FACTS struct facts *facts = worker_facts(worker, worker_subject(worker));
    AUTO_FINDINGS struct findings findings = {0};
    rules_board(facts, &findings);
    return worker_send(FRAME_REPLY, report_make(facts, &findings));
}

int job_prove(struct worker *worker) {
    AUTO_FACTS struct facts *facts = worker_facts(worker, worker_subject(worker));
    AUTO_PROOF struct proof_facts proof = proof_run(worker->tree, facts);
    AUTO_FINDINGS struct findings findings = {0};
    rules_board(facts, &findings);
    rules_proof(facts, &proof, &findings);
    return worker_send(FRAME_REPLY, report_make(facts, &findings));
}

int job_inspect(struct worker *worker) {
    AUTO_FACTS struct facts *facts = worker_facts(worker, worker_subject(worker));
    AUTO_FREE char *library_path = launch_library_path(worker, facts);
    AUTO_PROGRAM struct program_facts program =
        program_probe(&(struct program_query){.path = json_get_text(worker->request, "program"),
                                              .cwd = launch_folder(worker),
                                              .library_path = library_path,
                                              .sha256 = json_get_text(worker->request, "sha256")});
    const struct image *image = program_image(&program);
    if (image->state != IMAGE_SOUND)
        return worker_refuse("not-ready", NULL, "Cannot inspect %s: %s", image->path, image->fault);
    AUTO_FINDINGS struct findings findings = {0};
    rules_program(facts, &program, &findings);
    return worker_send(FRAME_REPLY, report_make(facts, &findings));
}
