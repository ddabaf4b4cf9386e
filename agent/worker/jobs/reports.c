/* The jobs that answer with a report. */
#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "report/report.h"
#include "rules/rules.h"
#include "wire/crashes.h"
#include "worker/session/command.h"
#include "worker/trees/store.h"

/* A report does not wait long for them. */
static json_t *read_counts(int fd) {
    enum { PATIENCE_MS = 1000 };
    AUTO_BUFFER struct buffer text = {0};
    for (int64_t deadline = now_ms() + PATIENCE_MS;
         fd >= 0 && wait_for(fd, POLLIN, deadline) == 0 && buffer_read(&text, fd) > 0;)
        continue;
    json_t *counts = json_loads(buffer_text(&text), 0, NULL);
    return counts ? counts : json_null();
}

int job_status(struct worker *worker) {
    AUTO_CLOSE int counts =
        worker->container || worker->rootfs ? -1 : connect_to(COUNTS_SOCKET, SOCK_STREAM | SOCK_NONBLOCK);
    AUTO_FACTS struct facts *facts = worker_facts(worker, worker_subject(worker));
    AUTO_FINDINGS struct findings findings = {0};
    rules_board(facts, &findings);
    json_t *report = report_make(facts, &findings);
    json_object_set_new(report, "api", json_integer(API_VERSION));
    json_object_set_new(report, "crashes", read_counts(counts));
    return worker_send(FRAME_REPLY, report);
}

int job_prove(struct worker *worker) {
    AUTO_FACTS struct facts *facts = worker_facts(worker, worker_subject(worker));
    AUTO_PROOF struct proof_facts proof = proof_run(worker->rootfs, facts);
    AUTO_FINDINGS struct findings findings = {0};
    rules_board(facts, &findings);
    rules_proof(facts, &proof, &findings);
    return worker_send(FRAME_REPLY, report_make(facts, &findings));
}

int job_inspect(struct worker *worker) {
    CLEANUP(runs_leave) struct run_hold hold = {0};
    if (!store_enter(worker, &hold))
        return 0;
    AUTO_FACTS struct facts *facts = worker_facts(worker, worker_subject(worker));
    AUTO_FINDINGS struct findings findings = {0};
    if (worker->asked->library) {
        rules_board(facts, &findings);
        launch_judge_library(worker, facts, &(struct launch){0}, worker->asked->library, &findings);
        return worker_send(FRAME_REPLY, report_make(facts, &findings));
    }
    AUTO_PROGRAM struct program_facts program = {0};
    static struct launch launch;
    if (!command_resolve(worker, facts, false, &launch, &program))
        return 0;
    const struct image *image = program_image(&program);
    if (image->state != IMAGE_SOUND)
        return worker_refuse("not-ready", NULL, "Cannot inspect %s: %s", image->path, image->fault);
    rules_program(facts, &program, &findings);
    return worker_send(FRAME_REPLY, report_make(facts, &findings));
}
