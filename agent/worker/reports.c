/* The jobs that answer with a report. */
#include "launch.h"
#include "report/report.h"
#include "rules/rules.h"

int job_status(struct job *job) {
    AUTO_FACTS struct facts *facts = job_facts(job, job_subject(job));
    AUTO_FINDINGS struct findings findings = {0};
    rules_board(facts, &findings);
    return job_send(FRAME_REPLY, report_make(facts, &findings));
}

int job_prove(struct job *job) {
    AUTO_FACTS struct facts *facts = job_facts(job, job_subject(job));
    AUTO_PROOF struct proof_facts proof = proof_run(job->root, facts);
    AUTO_FINDINGS struct findings findings = {0};
    rules_board(facts, &findings);
    rules_proof(facts, &proof, &findings);
    return job_send(FRAME_REPLY, report_make(facts, &findings));
}

int job_inspect(struct job *job) {
    AUTO_FACTS struct facts *facts = job_facts(job, job_subject(job));
    AUTO_FREE char *library_path = launch_library_path(job, facts);
    AUTO_PROGRAM struct program_facts program =
        program_probe(&(struct program_query){.path = json_get_text(job->request, "program"),
                                              .cwd = launch_folder(job),
                                              .library_path = library_path,
                                              .sha256 = json_get_text(job->request, "sha256")});
    const struct image *image = program_image(&program);
    if (image->state != IMAGE_SOUND)
        return job_refuse("not-ready", NULL, "Cannot inspect %s: %s", image->path, image->fault);
    AUTO_FINDINGS struct findings findings = {0};
    rules_program(facts, &program, &findings);
    return job_send(FRAME_REPLY, report_make(facts, &findings));
}
