#include "handlers.h"

#include "base/log.h"
#include "base/text.h"

static void begin(struct request *request, const struct job_events *events) {
    AUTO_DESCRIPTION struct job_description asked = {0};
    if (request_read_body(request, &asked))
        request->job = job_start(&request->api->jobs, &request->credentials, request->kind, &asked, events, request);
}

static void on_moved(void *owner) {
    struct request *request = owner;
    if (!job_is_behind(request->job))
        request_resume(request);
}

static void on_answer(void *owner) {
    struct request *request = owner;
    if (request->job->result)
        request_reply_json(request, request->kind == JOB_STORE ? 201 : 200, json_incref(request->job->result));
    else
        request_report(request, &request->job->problem);
    job_free(TAKE(request->job));
}

static const struct job_events answer_events = {.moved = on_moved, .ended = on_answer};

void exchange_serve(struct request *request) {
    begin(request, &answer_events);
    /* A proof runs the debugger, perhaps as root. */
    if (request->job && !request->job->problem.code && request->kind == JOB_PROVE)
        log_info("proof started: user=%s token=%s from=%s", request->credentials.token.user,
                 request->credentials.token.id, address_text(&request->peer->address, false).text);
}

static ssize_t read_bundle(void *owner, UNUSED uint64_t position, char *out, size_t room) {
    struct request *request = owner;
    size_t count = min_size(room, request->outgoing.length);
    if (request->state == REQUEST_ABANDONED)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!count && !request->job)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (count)
        memcpy(out, request->outgoing.data, count);
    else
        request_suspend(request);
    buffer_drop(&request->outgoing, count);
    if (request->job && request->outgoing.length < BACKLOG / 2)
        job_pause(request->job, false);
    return (ssize_t)count;
}

static void on_bundle(void *owner, const char *data, size_t length) {
    struct request *request = owner;
    if (!request->status)
        request_reply(request, 200, "application/octet-stream",
                      MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 65536, read_bundle, request, NULL));
    buffer_add(&request->outgoing, data, length);
    job_pause(request->job, request->outgoing.length >= BACKLOG);
    request_resume(request);
}

/* A host that has sent a tree is about to start a session, and its next command will most likely send one again. */
static void expect_more(struct request *request) {
    struct peers *peers = request->peer->peers;
    peers->awaited = request->peer->address;
    peers->announce = jobs_expect;
    jobs_expect(peers->owner = &request->api->jobs);
}

/* Once it has begun, a bundle that ends short is how the client learns of a failure. */
static void on_bundle_end(void *owner) {
    struct request *request = owner;
    if (!request->job->problem.code && request->kind == JOB_MIRROR)
        expect_more(request);
    if (!request->job->problem.code)
        on_bundle(request, NULL, 0);
    else if (request->status)
        request_abandon(request);
    else
        request_report(request, &request->job->problem);
    job_free(TAKE(request->job));
}

static const struct job_events bundle_events = {.data = on_bundle, .moved = on_moved, .ended = on_bundle_end};

void exchange_serve_bundle(struct request *request) {
    begin(request, &bundle_events);
}

/* The job's request is then not the body, but this, which it takes. */
static void begin_described(struct request *request, json_t *description, const struct job_events *events) {
    AUTO_FREE char *text = json_dumps(description, 0);
    json_decref(description);
    buffer_clear(&request->body);
    buffer_add_text(&request->body, text ? text : "");
    begin(request, events);
}

/* A route with no JSON body has its fields in the query. */
static json_t *from_query(const struct request *request, const char *texts, const char *flags) {
    AUTO_STRV struct strv flag_names = strv_of(flags, " ");
    json_t *description = json_object();
    FOREACH_IN(name, strv_of(texts, " "))
        if (request_query(request, name))
            json_set_text(description, name, request_query(request, name));
    STRV_FOREACH(name, flag_names)
        json_object_set_new(description, *name, json_boolean(streq(request_query(request, *name), "1")));
    return description;
}

void exchange_begin_archive(struct request *request) {
    const char *pid = request_query(request, "pid");
    uint64_t number = 0;
    json_t *description = from_query(request, request->id ? "container owner" : "container privilege", NULL);
    parse_number(pid, INT32_MAX, &number);
    if (pid)
        json_object_set_new(description, "pid", json_integer((json_int_t)number));
    if (request->id) {
        json_set_text(description, "folder", request->id);
        json_set_text(description, "run", request_query(request, "run"));
    }
    begin_described(request, description, &bundle_events);
}

void exchange_serve_trees(struct request *request) {
    begin_described(request, from_query(request, "container owner host name", "all containers jobs"), &answer_events);
}

void exchange_serve_crashes(struct request *request) {
    begin_described(request,
                    request->id ? json_pack("{so}", "id", json_text(request->id))
                                : from_query(request, "unit container", NULL),
                    &answer_events);
}

void exchange_begin_report(struct request *request, const struct job_events *events) {
    request->kind = JOB_REPORT;
    begin_described(request, from_query(request, "container", NULL), events);
}

void exchange_begin_upload(struct request *request) {
    const char *name = strchr(request->id, '/');
    const char *sha256 = request_query(request, "sha256");
    uint64_t size = request_declared_size(request);
    unsigned quota = request->api->jobs.setup->config.upload_quota_mb;
    if (!name || !is_utf8(request->id) || !request_header(request, "Content-Length") ||
        request_header(request, "Transfer-Encoding")) {
        request_refuse(request, "bad-request",
                       "An upload is PUT /files/FOLDER/NAME?sha256=HASH, in UTF-8, with a Content-Length");
        return;
    }
    if (size > (uint64_t)quota << 20) {
        request_refuse(request, "too-large",
                       "The file is larger than the upload quota of %u MB; raise 'upload-quota-mb' in agent.conf",
                       quota);
        return;
    }
    json_t *description = json_pack("{ss%sssIsosb}", "folder", request->id, (size_t)(name - request->id), "name",
                                    name + 1, "size", (json_int_t)size, "sha256", json_text(sha256), "executable",
                                    streq(request_query(request, "executable"), "1"));
    begin_described(request, description, &answer_events);
}

void exchange_take_upload(struct request *request, const char *data, size_t length) {
    job_send(request->job, FRAME_DATA, data, length);
    if (job_is_behind(request->job))
        request_suspend(request);
}

void exchange_end_upload(struct request *request) {
    job_send(request->job, FRAME_DONE, NULL, 0);
}
