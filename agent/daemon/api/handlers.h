/* What the routes call. */
#pragma once

#include "request.h"

/* status.c: /status, / and /metrics. */
void status_serve(struct request *request);
/* sessions.c: /sessions and what is below it. */
void sessions_create(struct request *request);
void sessions_serve_list(struct request *request);
void sessions_serve_one(struct request *request);
void sessions_delete(struct request *request);
void sessions_serve_output(struct request *request);
void sessions_start(struct request *request);
/* The session that the path names, or null after a refusal. */
struct session *sessions_require(struct request *request);

/* streams.c: the upgrade to a session's stream. */
void sessions_serve_stream(struct request *request);
bool stream_is_asked_for(struct request *request, enum debugger debugger);
bool stream_can_open(const struct request *request, const struct session *session);
void stream_open(struct request *request, const struct session *session);
/* exchanges.c: the routes that are one job and one answer. */
void exchange_serve(struct request *request);
void exchange_serve_bundle(struct request *request);
void exchange_begin_upload(struct request *request);
void exchange_begin_archive(struct request *request);
void exchange_serve_trees(struct request *request);
void exchange_serve_crashes(struct request *request);
/* Starts the job that reports on the query's container. */
void exchange_begin_report(struct request *request, const struct job_events *events);
void exchange_take_upload(struct request *request, const char *data, size_t length);
void exchange_end_upload(struct request *request);
