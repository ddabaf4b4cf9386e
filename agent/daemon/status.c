#include "status.h"

#include "base/io.h"
#include "base/text.h"
#include "caps.h"
#include "link.h"
#include "report/report.h"
#include "routes.h"
#include "session.h"

struct cached_report {
    LIST_ENTRY(cached_report) entry;
    struct agent *agent;
    char token_id[TOKEN_ID_LENGTH + 1]; /* empty for the public one */
    json_t *report;
    struct buffer text;
    int64_t made_at; /* when its probes began */
    struct link *link;
    int64_t asked_at;
};

static void cached_free(struct cached_report *cached) {
    LIST_REMOVE(cached, entry);
    link_free(cached->link);
    json_decref(cached->report);
    buffer_free(&cached->text);
    free(cached);
}

void status_free(struct agent *agent) {
    for (struct cached_report *cached = LIST_FIRST(&agent->reports), *next = NULL; cached; cached = next) {
        next = LIST_NEXT(cached, entry);
        cached_free(cached);
    }
}

static void add_agent_metrics(const struct agent *agent, struct buffer *out) {
    buffer_format(out,
                  "# HELP jetson_debug_sessions Sessions that have not ended.\n# TYPE jetson_debug_sessions "
                  "gauge\njetson_debug_sessions %u\n"
                  "# HELP jetson_debug_sessions_started_total Sessions started.\n# TYPE "
                  "jetson_debug_sessions_started_total counter\n"
                  "jetson_debug_sessions_started_total %lu\n"
                  "# HELP jetson_debug_refusals_total Requests refused.\n# TYPE jetson_debug_refusals_total "
                  "counter\njetson_debug_refusals_total %lu\n",
                  sessions_live(agent, NULL), agent->sessions_started, agent->requests_refused);
}

static void answer(struct request *request, void *object) {
    const struct cached_report *cached = object;
    const char *host_version = request_query(request, "cuda_gdb");
    AUTO_BUFFER struct buffer page = {0};
    request->waits_for = NULL;
    if (streq(request->route->path, "/")) {
        report_html(cached->report, &page);
        request_reply_text(request, 200, "text/html; charset=utf-8", page.data, page.length);
        MHD_add_response_header(request->response, "Content-Security-Policy",
                                "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'");
    } else if (streq(request->route->path, "/metrics")) {
        report_metrics(cached->report, &page);
        add_agent_metrics(request->agent, &page);
        request_reply_text(request, 200, "text/plain; version=0.0.4; charset=utf-8", page.data, page.length);
    } else if (host_version) {
        json_t *report = json_deep_copy(cached->report);
        report_add_host_version(report, version_parse(host_version, NULL));
        request_reply_json(request, 200, report);
    } else {
        request_reply_text(request, 200, "application/json", cached->text.data, cached->text.length);
    }
}

static void on_worker(void *owner) {
    struct cached_report *cached = owner;
    struct frame frame;
    bool spoke = link_take(cached->link, &frame);
    if (!spoke && !link_is_over(cached->link))
        return;
    json_decref(cached->report);
    cached->report = spoke && frame.type == FRAME_REPLY ? link_json(&frame) : NULL;
    if (cached->report) {
        AUTO_FREE char *text = json_dumps(cached->report, JSON_INDENT(2));
        buffer_clear(&cached->text);
        buffer_format(&cached->text, "%s\n", text);
        cached->made_at = cached->asked_at;
        requests_waiting(cached->agent, cached, answer);
    }
    struct peer *peer = NULL;
    TAILQ_FOREACH(peer, &cached->agent->peers, entry)
        if (peer->request && peer->request->waits_for == cached) {
            peer->request->waits_for = NULL;
            link_refuse(cached->link, spoke ? &frame : NULL, peer->request);
        }
    link_free(TAKE(cached->link));
}

/* Finds or makes the entry of the request's token, and drops those that are of no more use. */
static struct cached_report *cached_for(const struct request *request, int64_t now) {
    const char *id = request->secret ? request->token.id : "";
    struct cached_report *found = NULL;
    for (struct cached_report *cached = LIST_FIRST(&request->agent->reports), *next = NULL; cached; cached = next) {
        next = LIST_NEXT(cached, entry);
        if (streq(cached->token_id, id))
            found = cached;
        else if (!cached->link && now - cached->made_at >= REPORT_STALE_MS)
            cached_free(cached);
    }
    if (!found) {
        found = xzalloc(sizeof *found);
        found->agent = request->agent;
        snprintf(found->token_id, sizeof found->token_id, "%s", id);
        LIST_INSERT_HEAD(&request->agent->reports, found, entry);
    }
    return found;
}

void status_serve(struct request *request) {
    const char *host_version = request_query(request, "cuda_gdb");
    const char *end = NULL;
    if (host_version && (version_parse(host_version, &end).parts < 2 || *end)) {
        request_refuse(request, "bad-request", NULL, "cuda_gdb must be two or three numbers, such as 12.6 or 12.6.140");
        return;
    }
    int64_t now = now_ms();
    struct cached_report *cached = cached_for(request, now);
    int64_t age = cached->report ? now - cached->made_at : REPORT_STALE_MS;
    if (age >= REPORT_FRESH_MS && !cached->link) {
        cached->asked_at = now;
        cached->link = link_open_status(request, on_worker, cached);
        if (!cached->link)
            return;
    }
    if (age < REPORT_STALE_MS)
        answer(request, cached);
    else
        request->waits_for = cached;
}
