#include "exchange.h"

#include "base/log.h"
#include "base/text.h"
#include "caps.h"
#include "link.h"
#include "routes.h"
#include "wire/schema.h"

static void release(struct request *request) {
    link_free(TAKE(request->waits_for));
}

static ssize_t read_bundle(void *owner, uint64_t position, char *out, size_t room) {
    struct request *request = owner;
    struct link *link = request->waits_for;
    size_t count = min_size(room, request->outgoing.length);
    (void)position;
    if (request->abandoned || request->stream == STREAM_BROKEN)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!count && request->stream == STREAM_WHOLE)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (count)
        memcpy(out, request->outgoing.data, count);
    else
        request_suspend(request);
    buffer_drop(&request->outgoing, count);
    if (link && link->channel.paused && request->outgoing.length < BACKLOG / 2) {
        link->channel.paused = false;
        channel_flush(&link->channel);
    }
    return (ssize_t)count;
}

/* Returns whether the job has more to say. */
static bool take_frame(struct request *request, struct link *link, const struct frame *frame) {
    if (request->route->job == JOB_LIBRARIES && (frame->type == FRAME_DATA || frame->type == FRAME_DONE)) {
        if (request->stream == STREAM_NONE)
            request_reply(request, 200, "application/octet-stream",
                          MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 65536, read_bundle, request, NULL));
        buffer_add(&request->outgoing, frame->data, frame->length);
        request->stream = frame->type == FRAME_DONE ? STREAM_WHOLE : STREAM_OPEN;
        return request->stream == STREAM_OPEN;
    }
    if (request->stream != STREAM_NONE) {
        request->stream = STREAM_BROKEN;
        return false;
    }
    json_t *reply = frame->type == FRAME_REPLY ? link_json(frame) : NULL;
    if (reply)
        request_reply_json(request, request->route->streams_body ? 201 : 200, reply);
    else
        link_refuse(link, frame, request);
    return false;
}

static void on_worker(void *owner) {
    struct request *request = owner;
    struct link *link = request->waits_for;
    struct frame frame;
    bool more = true;
    while (more && link_take(link, &frame))
        more = take_frame(request, link, &frame);
    if (more && link_is_over(link)) {
        if (request->stream == STREAM_NONE)
            link_refuse(link, NULL, request);
        else
            request->stream = STREAM_BROKEN;
        more = false;
    }
    if (more) {
        link->channel.paused = request->outgoing.length >= BACKLOG;
        channel_flush(&link->channel);
        link_expect(link, JOB_SILENCE_MS);
    } else {
        release(request);
    }
    if (!more || link->channel.out.length < BACKLOG)
        request_resume(request);
}

static void begin(struct request *request, const json_t *body) {
    request->waits_for = link_open(request, request->route->job, body, on_worker, request);
    request->release = release;
}

json_t *exchange_read_body(struct request *request) {
    AUTO_FREE char *fault = NULL;
    json_t *body = schema_read(request->route->job, request->body.data, request->body.length, &fault);
    if (!body)
        request_refuse(request, "bad-request", NULL, "%s", fault);
    buffer_free(&request->body);
    return body;
}

void exchange_handle(struct request *request) {
    AUTO_JSON json_t *body = exchange_read_body(request);
    if (body)
        begin(request, body);
    /* A proof runs the debugger, perhaps as root. */
    if (request->waits_for && request->route->job == JOB_PROVE)
        log_info("proof started: user=%s token=%s from=%s", request->token.user, request->token.id,
                 address_text(&request->peer->address, false).text);
}

void exchange_begin_upload(struct request *request) {
    const char *name = strchr(request->id, '/');
    const char *sha256 = request_query(request, "sha256");
    uint64_t size = request_declared_size(request);
    if (!name || !is_utf8(request->id) || !request_header(request, "Content-Length") ||
        request_header(request, "Transfer-Encoding")) {
        request_refuse(request, "bad-request", NULL,
                       "An upload is PUT /files/FOLDER/NAME?sha256=HASH, in UTF-8, with a Content-Length");
        return;
    }
    if (size > (uint64_t)request->agent->config.upload_quota_mb << 20) {
        request_refuse(request, "too-large", NULL,
                       "The file is larger than the upload quota of %u MB; raise 'upload-quota-mb' in agent.conf",
                       request->agent->config.upload_quota_mb);
        return;
    }
    AUTO_JSON json_t *description = json_pack("{ss%sssIsosb}", "folder", request->id, (size_t)(name - request->id),
                                              "name", name + 1, "size", (json_int_t)size, "sha256", json_text(sha256),
                                              "executable", streq(request_query(request, "executable"), "1"));
    AUTO_FREE char *text = json_dumps(description, 0);
    buffer_add_text(&request->body, text ? text : "");
    AUTO_JSON json_t *body = exchange_read_body(request);
    if (body)
        begin(request, body);
}

void exchange_take_upload(struct request *request, const char *data, size_t length) {
    struct link *link = request->waits_for;
    link_send(link, FRAME_DATA, data, length);
    link_expect(link, JOB_SILENCE_MS);
    if (link->channel.out.length >= BACKLOG)
        request_suspend(request);
}

void exchange_end_upload(struct request *request) {
    link_send(request->waits_for, FRAME_DONE, NULL, 0);
}
