#include "job.h"

bool job_read(struct job *job, struct frame *frame) {
    int r = 0;
    while ((r = frame_take(&job->input, frame)) == 0)
        if (buffer_read(&job->input, AGENT_FD) <= 0)
            return false;
    return r > 0;
}

int job_send(enum frame_type type, json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return !text || frame_write(AGENT_FD, type, text, strlen(text)) < 0;
}

int job_refuse(const char *code, json_t *checks, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *detail = xvformat(format, arguments);
    va_end(arguments);
    json_t *problem = json_pack("{ssso}", "code", code, "detail", json_text(detail));
    if (checks)
        json_object_set_new(problem, "checks", checks);
    return job_send(FRAME_PROBLEM, problem);
}

struct subject job_subject(const struct job *job) {
    struct subject subject = job->user ? subject_of_session(&job->account, job->ceiling) : subject_anonymous();
    /* With nothing to add, a session has what this process has. */
    if (job->ceiling == PRIVILEGE_USER) {
        identity_free(&subject.identity);
        subject.identity = identity_of_self();
        subject.ceiling = PRIVILEGE_USER;
    }
    return subject;
}

struct facts *job_facts(const struct job *job, struct subject subject) {
    struct version toolkit = version_parse(json_get_text(job->request, "toolkit"), NULL);
    return facts_probe(
        &(struct facts_query){.root = job->root, .config = &job->config, .toolkit = toolkit, .execute = true}, subject);
}
