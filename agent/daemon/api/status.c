#include "handlers.h"

#include "base/text.h"
#include "report/report.h"

static void answer_metrics(struct request *request, const json_t *report) {
    const struct api *api = request->api;
    AUTO_BUFFER struct buffer page = {0};
    report_metrics(report, &page);
    metrics_add_number(&page, "sessions", "gauge", "Sessions that have not ended.",
                       sessions_live(&api->sessions, NULL));
    metrics_add_number(&page, "sessions_started_total", "counter", "Sessions started.", api->sessions.started);
    metrics_add_number(&page, "refusals_total", "counter", "Requests refused.", api->refusals);
    request_reply_text(request, 200, "text/plain; version=0.0.4; charset=utf-8", page.data, page.length);
}

static void answer(void *owner, const struct report *report) {
    struct request *request = owner;
    const char *host_version = request_query(request, "cuda_gdb");
    AUTO_BUFFER struct buffer page = {0};
    if (!report->json) {
        request_report(request, &report->job->problem);
    } else if (streq(request->path, "/")) {
        report_html(report->json, &page);
        request_reply_text(request, 200, "text/html; charset=utf-8", page.data, page.length);
        MHD_add_response_header(request->response, "Content-Security-Policy",
                                "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'");
    } else if (streq(request->path, "/metrics")) {
        answer_metrics(request, report->json);
    } else if (host_version || !report->text.length) {
        json_t *json = json_deep_copy(report->json);
        if (host_version)
            report_add_host_version(json, version_parse(host_version, NULL));
        request_reply_json(request, 200, json);
    } else {
        request_reply_text(request, 200, "application/json", report->text.data, report->text.length);
    }
}

static void on_container_report(void *owner) {
    struct request *request = owner;
    answer(request, &(struct report){.json = request->job->result, .job = request->job});
    job_free(TAKE(request->job));
}

void status_serve(struct request *request) {
    const char *host_version = request_query(request, "cuda_gdb");
    const char *end = NULL;
    if (host_version && (version_parse(host_version, &end).parts < 2 || *end)) {
        request_refuse(request, "bad-request", "cuda_gdb must be two or three numbers, such as 12.6 or 12.6.140");
        return;
    }
    static const struct job_events events = {.ended = on_container_report};
    if (request_query(request, "container")) {
        exchange_begin_report(request, &events);
        return;
    }
    request->reader.answer = answer;
    reports_ask(&request->api->reports, &request->api->jobs, &request->credentials, &request->reader);
}
