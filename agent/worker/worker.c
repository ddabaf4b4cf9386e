#include "worker.h"

bool worker_read(struct worker *worker, struct frame *frame) {
    int r = 0;
    while ((r = frame_take(&worker->input, frame)) == 0)
        if (buffer_read(&worker->input, AGENT_FD) <= 0)
            return false;
    return r > 0;
}

int worker_send(enum frame_type type, json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return !text || frame_write(AGENT_FD, type, text, strlen(text)) < 0;
}

int worker_refuse(const char *code, json_t *checks, const char *format, ...) {
    AUTO_FREE char *detail = FORMATTED(format);
    json_t *problem = json_pack("{ssso}", "code", code, "detail", json_text(detail));
    if (checks)
        json_object_set_new(problem, "checks", checks);
    return worker_send(FRAME_PROBLEM, problem);
}

struct subject worker_subject(const struct worker *worker) {
    struct subject subject = worker->user ? subject_of_session(&worker->account, worker->ceiling) : subject_anonymous();
    /* With nothing to add, a session has what this process has. */
    if (worker->ceiling == PRIVILEGE_USER) {
        identity_free(&subject.identity);
        subject.identity = identity_of_self();
        subject.ceiling = PRIVILEGE_USER;
    }
    if (worker->container) {
        subject.library_path = xstrdup(getenv("LD_LIBRARY_PATH"));
        subject.tmpdir = xstrdup(worker->container->tmpdir);
    }
    return subject;
}

struct facts *worker_facts(const struct worker *worker, struct subject subject) {
    const struct job_description *asked = worker->asked;
    /* The host cannot have tried the server of a container that it did not know of. Someone's own folder is not for an
     * image's programs to see. */
    bool was_tried = (asked->server_was_tried && !asked->container == !worker->container) || *worker->grant->lend;
    return facts_probe(&(struct facts_query){.rootfs = worker->rootfs,
                                             .config = &worker->config,
                                             .toolkit = asked->toolkit,
                                             .execute = !was_tried && asked->debugger != DEBUGGER_NONE,
                                             .container = worker->container},
                       subject);
}
