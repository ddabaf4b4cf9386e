#include "link.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "caps.h"
#include "wire/schema.h"

static int connect_to_broker(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "/run/jetson-debug-broker.socket"};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : take_fd(&fd);
}

/* Starts one of our programs on a socketpair, with the options that it shares with us. Returns our end. */
static int start_helper(const struct agent *agent, const char *name, const struct strv *arguments) {
    AUTO_STRV struct strv argv = {0};
    int ends[2];
    strv_take(&argv, helper_path(name));
    strv_extend(&argv, arguments->items);
    if (agent->options.root)
        strv_format(&argv, "--root=%s", agent->options.root);
    if (agent->options.config)
        strv_format(&argv, "--config=%s", agent->options.config);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    /* The variables of whoever started us would make a report differ from what a session finds. */
    AUTO_STRV struct strv environment = {0};
    strv_add(&environment, "PATH=/usr/sbin:/usr/bin:/sbin:/bin");
    if (getenv("TMPDIR"))
        strv_format(&environment, "TMPDIR=%s", getenv("TMPDIR"));
    pid_t pid = spawn(&(struct spawn){
        .argv = argv.items, .env = environment.items, .fds = {theirs, -1, STDERR_FILENO, -1}, .own_session = true});
    return pid < 0 ? pid : take_fd(&ours);
}

static struct link *link_new(struct request *request, int fd, const char *what, void (*notify)(void *), void *owner) {
    struct link *link = xzalloc(sizeof *link);
    if (fd < 0 || !channel_open(&link->channel, request->agent->event, fd, notify, owner)) {
        request_refuse(request, "worker-failed", NULL, "Cannot reach the %s: %s", what,
                       strerror(fd < 0 ? -fd : EMFILE));
        free(link);
        return NULL;
    }
    link->agent = request->agent;
    LIST_INSERT_HEAD(&link->agent->links, link, entry);
    link_expect(link, JOB_SILENCE_MS);
    return link;
}

static bool has_room(struct request *request) {
    unsigned all = 0;
    unsigned own = 0;
    struct link *link = NULL;
    LIST_FOREACH(link, &request->agent->links, entry) {
        all++;
        own += streq(link->token.id, request->token.id);
    }
    if (all >= MAX_JOBS || own >= MAX_JOBS_PER_TOKEN)
        request_refuse(request, "too-many", NULL,
                       "Too many jobs are running; the limit is %d for a token and %d in all", MAX_JOBS_PER_TOKEN,
                       MAX_JOBS);
    return !request->response;
}

struct link *link_open(struct request *request, enum job_kind kind, const json_t *body, void (*notify)(void *),
                       void *owner) {
    const struct agent *agent = request->agent;
    if (!has_room(request))
        return NULL;
    AUTO_STRV struct strv arguments = {0};
    strv_format(&arguments, "--state-dir=%s", agent->options.state);
    int fd = agent->installed ? connect_to_broker() : start_helper(agent, "jetson-debug-broker", &arguments);
    struct link *link = link_new(request, fd, "broker", notify, owner);
    if (!link)
        return NULL;
    link->token = request->token;

    struct job_request job = {.magic = JOB_MAGIC,
                              .kind = kind,
                              .wish = schema_wish(body),
                              .pid = kind == JOB_DEBUG ? (uint32_t)json_get_number(body, "pid") : 0};
    snprintf(job.token, sizeof job.token, "%s", request->secret);
    buffer_add(&link->channel.out, &job, sizeof job);
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    link_send(link, FRAME_REQUEST, text, strlen(text));
    return link;
}

struct link *link_open_status(struct request *request, void (*notify)(void *), void *owner) {
    const struct agent *agent = request->agent;
    AUTO_STRV struct strv arguments = {0};
    /* Started by an ordinary user, the broker can add nothing. */
    bool powerless = !agent->installed && geteuid() != 0 && (request->secret || !agent->options.root);
    strv_add(&arguments, "status");
    strv_format(&arguments, "--ceiling=%s",
                powerless                                       ? "user"
                : !request->secret || request->token.allow_root ? "root"
                                                                : "groups");
    if (request->secret) {
        strv_format(&arguments, "--user=%s", request->token.user);
        strv_format(&arguments, "--uid=%u", request->token.uid);
    }
    return link_new(request, start_helper(agent, "jetson-debug-worker", &arguments), "worker", notify, owner);
}

void link_free(struct link *link) {
    if (!link)
        return;
    LIST_REMOVE(link, entry);
    watch_cancel(&link->deadline);
    watch_cancel(&link->soon);
    channel_close(&link->channel);
    free(link);
}

void link_send(struct link *link, enum frame_type type, const char *data, size_t length) {
    frame_add(&link->channel.out, type, data, length);
    channel_flush(&link->channel);
}

bool link_take(struct link *link, struct frame *frame) {
    int r = link->fault ? 0 : frame_take(&link->channel.in, frame);
    if (r < 0)
        link->fault = LINK_NONSENSE;
    return r > 0;
}

static void on_silence(void *owner) {
    link_interrupt(owner, LINK_SILENT);
}

void link_expect(struct link *link, int64_t milliseconds) {
    if (milliseconds)
        watch_time(&link->deadline, link->agent->event, milliseconds, on_silence, link);
    else
        watch_cancel(&link->deadline);
}

void link_interrupt(struct link *link, enum link_fault fault) {
    link->fault = fault;
    watch_soon(&link->soon, link->agent->event, link->channel.notify, link->channel.owner);
}

bool link_is_over(const struct link *link) {
    return link->fault || link->channel.ended;
}

json_t *link_json(const struct frame *frame) {
    bool sane = frame->length <= MAX_WORKER_REPLY && !schema_too_deep(frame->data, frame->length);
    AUTO_JSON json_t *value = sane ? json_loadb(frame->data, frame->length, 0, NULL) : NULL;
    return json_is_object(value) ? TAKE(value) : NULL;
}

json_t *link_checks(const json_t *message) {
    json_t *checks = json_array();
    size_t i = 0;
    json_t *check = NULL;
    json_array_foreach(json_object_get(message, "checks"), i, check)
        if (i < 64 && json_get_text(check, "id") && json_get_text(check, "state") &&
            json_dumpb(check, NULL, 0, 0) <= 16384)
            json_array_append(checks, check);
    return checks;
}

void link_refuse(const struct link *link, const struct frame *frame, struct request *request) {
    AUTO_JSON json_t *problem = frame && frame->type == FRAME_PROBLEM ? link_json(frame) : NULL;
    if (problem) {
        AUTO_JSON json_t *checks = json_object_get(problem, "checks") ? link_checks(problem) : NULL;
        request_refuse(request, json_get_text(problem, "code"), checks, "%.8000s",
                       json_get_text_or(problem, "detail", "The worker gave no reason"));
    } else if (frame && frame->type == FRAME_DENIED) {
        AUTO_FREE char *text = xstrndup(frame->data, min_size(frame->length, 1024));
        char *detail = text;
        const char *code = strsep(&detail, " ");
        request_refuse(request, code, NULL, "%s", detail ? detail : "The broker gave no reason");
    } else if (link->fault == LINK_REVOKED) {
        request_refuse(request, "unauthorized", NULL, "The token was revoked");
    } else {
        request_refuse(request, "worker-failed", NULL,
                       "The worker %s. See 'journalctl -u \"jetson-debug*\"' on the board",
                       frame || link->fault == LINK_NONSENSE ? "sent nonsense"
                       : link->fault == LINK_SILENT          ? "did not answer in time"
                                                             : "ended without an answer");
    }
}
