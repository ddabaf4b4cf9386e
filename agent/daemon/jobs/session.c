#include "session.h"

#include <errno.h>
#include <time.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "daemon/caps.h"
#include "rsp/packet.h"

static void log_event(const struct session *session, const char *event, const char *reason) {
    AUTO_FREE char *more = reason ? xformat("reason=%s ", reason) : xstrdup("");
    log_info("session %s %s: user=%s token=%s from=%s privilege=%s %s%s", json_get_text(session->document, "id"), event,
             session->token.user, session->token.id, json_get_text_or(session->document, "from", "-"),
             json_get_text(session->document, "privilege"), more, session->subject);
}

static void tell_watchers(struct session *session) {
    for (struct session_watcher *watcher = LIST_FIRST(&session->watchers), *next = NULL; watcher; watcher = next) {
        next = LIST_NEXT(watcher, entry);
        watcher->changed(watcher->owner, session);
    }
}

/* The one place that changes the state. Each state sets its own timer, if it has one. */
static void set_state(struct session *session, enum session_state state) {
    static const char *const names[SESSION_GONE + 1] = {
        [SESSION_WAITING] = "waiting", [SESSION_CONNECTED] = "connected", [SESSION_ENDED] = "ended"};
    session->state = state;
    watch_cancel(&session->timer);
    if (names[state])
        json_set_text(session->document, "state", names[state]);
    if ((state == SESSION_WAITING && !session->adopted) || state == SESSION_ENDED)
        json_set_text(session->document, state == SESSION_ENDED ? "ended" : "started", BRIEF(time_text(time(NULL))));
    tell_watchers(session);
}

static void session_free(void *owner) {
    struct session *session = owner;
    set_state(session, SESSION_GONE);
    for (struct session_watcher *watcher = NULL; (watcher = LIST_FIRST(&session->watchers)); watcher->session = NULL)
        LIST_REMOVE(watcher, entry);
    TAILQ_REMOVE(&session->sessions->all, session, entry);
    watch_cancel(&session->first_reader);
    transport_close(&session->transport);
    job_free(session->job);
    buffer_free(&session->output);
    json_decref(session->document);
    FREE_ALL(session->subject, session);
}

void session_watch(struct session *session, struct session_watcher *watcher) {
    watcher->session = session;
    LIST_INSERT_HEAD(&session->watchers, watcher, entry);
}

void session_unwatch(struct session_watcher *watcher) {
    struct session *session = TAKE(watcher->session);
    if (session)
        LIST_REMOVE(watcher, entry);
    if (session && session->state == SESSION_STARTING && LIST_EMPTY(&session->watchers))
        session_free(session);
    else if (session && watcher->reads)
        session_output_taken(session);
}

static bool is_open(const struct session *session) {
    return session->state == SESSION_WAITING || session->state == SESSION_CONNECTED;
}

void session_end(struct session *session, const char *reason) {
    if (!is_open(session))
        return;
    session->reason = session->job->result ? NULL : reason;
    /* A debugger that is still there gets the program's last output, and the reason. */
    if (session->transport.state != TRANSPORT_OPEN || session->transport.left)
        transport_close(&session->transport);
    if (!streq(reason, "debugger-left") || session->detached)
        job_send(session->job, FRAME_STOP, reason, strlen(reason));
    job_end(session->job);
    set_state(session, SESSION_ENDING);
}

static void on_nobody_came(void *owner) {
    session_end(owner, "timeout");
}

static void take_list(json_t *document, const json_t *message, const char *name) {
    json_t *list = json_object_get(message, name);
    if (json_is_array(list) && json_dumpb(list, NULL, 0, 0) <= 16384)
        json_object_set(document, name, list);
}

/* Takes from the worker's message what a worker may say, and no more. False when it is not to be believed. */
static bool describe(struct session *session, const json_t *ready) {
    static const char *const texts[] = {"privilege_reason", "program",        "cwd", "interpreter", "build_id",
                                        "release",          "cpu_only_reason"};
    const char *privilege = json_get_text(ready, "privilege");
    bool as_root = streq(privilege, "root");
    bool inside = streq(privilege, "container");
    json_t *container = json_object_get(ready, "container");
    if (as_root || inside ? !session->token.allow_root : !streq(privilege, "user") && !streq(privilege, "groups"))
        return false;
    if (inside && (!schema_is_container(json_get_text(container, "name")) || json_dumpb(container, NULL, 0, 0) > 4096))
        return false;
    json_t *document = session->document;
    json_object_set_new(document, "uid",
                        json_integer(inside || as_root ? json_get_number(ready, "uid") : session->token.uid));
    json_object_set(document, "container", inside ? container : json_null());
    json_set_text(document, "privilege", privilege);
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *text = json_get_text(ready, texts[i]);
        json_set_text(document, texts[i], text && strlen(text) < 4096 ? text : NULL);
    }
    json_object_set_new(document, "cpu_only", json_boolean(json_get_flag(ready, "cpu_only")));
    session->debugs &= !json_get_flag(ready, "cpu_only");
    take_list(document, ready, "debug_files");
    take_list(document, ready, "relaxed");
    if (json_get_number(ready, "pid") > 0)
        json_object_set_new(document, "pid", json_integer(json_get_number(ready, "pid")));
    json_object_set_new(document, "relay", json_integer(RSP_RELAY_VERSION));
    json_object_set_new(document, "checks", job_checks(ready));
    return true;
}

/* Who holds the GPU, or with a pid that process; null for nobody. */
static char *holder_of(const struct sessions *sessions, json_int_t pid) {
    const struct session *other = NULL;
    TAILQ_FOREACH(other, &sessions->all, entry)
        if (is_open(other) && (pid ? json_get_number(other->document, "pid") == pid : other->debugs))
            return session_holder(other);
    return NULL;
}

/* A spooler is as little trusted as a worker. */
static bool recall(struct session *session, const json_t *kept) {
    const char *id = json_get_text(kept, "id");
    if (!schema_is_id(id) || sessions_with_id(session->sessions, id) || json_dumpb(kept, NULL, 0, 0) > 16384)
        return false;
    FOREACH_IN(key, strv_of("id command from started", " "))
        json_set_text(session->document, key, json_get_text(kept, key));
    session->debugs = json_get_flag(kept, "debugs");
    session->transport.name = json_get_text(session->document, "id");
    return true;
}

void session_connect(struct session *session) {
    set_state(session, SESSION_CONNECTED);
    job_send(session->job, FRAME_CONNECT, NULL, 0);
}

/* How much of the output a reader, or one that is still expected, has yet to take. */
static uint64_t unread_output(const struct session *session) {
    uint64_t end = session->output_start + session->output.length;
    uint64_t least = session->first_reader.source ? session->output_start : end;
    const struct session_watcher *watcher = NULL;
    LIST_FOREACH(watcher, &session->watchers, entry)
        if (watcher->reads && watcher->position < least)
            least = watcher->position;
    return min_size(end - least, session->output.length);
}

/* Sends what is queued either way, and pauses whichever side is ahead. */
static void balance(void *owner) {
    struct session *session = owner;
    struct transport *transport = &session->transport;
    transport_flush(transport, !is_open(session) || !job_is_behind(session->job));
    job_pause(session->job, (transport_is_behind(transport) && (is_open(session) || transport->channel.open)) ||
                                (is_open(session) && unread_output(session) >= MAX_OUTPUT_KEPT));
}

static void stop_awaiting_reader(void *owner) {
    struct session *session = owner;
    watch_cancel(&session->first_reader);
    if (session->job)
        balance(session);
}

void session_output_taken(struct session *session) {
    stop_awaiting_reader(session);
}

static void on_started(void *owner, const json_t *ready) {
    struct session *session = owner;
    unsigned port = session->config->listen_port;
    int r = 0;
    AUTO_FREE char *holder =
        json_get_flag(ready, "exclusive") && !session->adopted ? holder_of(session->sessions, 0) : NULL;
    address_set_port(&session->at, port);
    if (session->sessions->stopping)
        job_fail(session->job, "busy", "The agent is stopping. Try again once it is back");
    else if ((session->adopted && !recall(session, json_object_get(ready, "kept"))) || !describe(session, ready))
        job_blame_worker(session->job, "sent nonsense");
    else if (holder)
        job_fail(session->job, "busy",
                 "This GPU takes one debug session at a time, and has that of %s. 'jetson-debug sessions --all' "
                 "shows it, and 'jetson-debug stop ID' ends one of yours",
                 holder);
    else if (session->wants_port && (r = transport_listen(&session->transport, &session->at, &session->from)) < 0)
        job_fail(session->job, r == -EADDRINUSE ? "busy" : "worker-failed",
                 "Cannot open port %u: %s. Another session may be waiting on it; 'jetson-debug sessions' lists yours",
                 port, strerror(-r));
    if (session->job->problem.code)
        return;
    json_object_set_new(session->document, "port", session->wants_port ? json_integer(port) : json_null());
    json_object_set_new(session->document, "debugs", json_boolean(session->debugs));
    session->sessions->started += !session->adopted;
    log_event(session, session->adopted ? "adopted" : "started", NULL);
    set_state(session, SESSION_WAITING);
    watch_time(&session->timer, (int64_t)session->config->connect_timeout * 1000, on_nobody_came, session);
    if (session->starts_alone) {
        session_connect(session);
        watch_time(&session->first_reader, FIRST_READER_MS, stop_awaiting_reader, session);
    }
}

static void on_data(void *owner, const char *data, size_t length) {
    transport_add(&((struct session *)owner)->transport, data, length);
}

static void on_output(void *owner, const char *data, size_t length) {
    struct session *session = owner;
    buffer_add(&session->output, data, length);
    /* A job that is ending is not paused, and may have some more to say. */
    size_t unread = min_size(unread_output(session), MAX_OUTPUT_UNREAD);
    size_t excess =
        session->output.length - min_size(session->output.length, unread > MAX_OUTPUT_KEPT ? unread : MAX_OUTPUT_KEPT);
    buffer_drop(&session->output, excess);
    session->output_start += excess;
    if (session->state != SESSION_STARTING)
        tell_watchers(session);
}

static void on_debugger(void *owner) {
    struct session *session = owner;
    struct transport *debugger = &session->transport;
    if (session->state == SESSION_WAITING)
        session_connect(session);
    if (debugger->in.length)
        job_send(session->job, FRAME_DATA, debugger->in.data, debugger->in.length);
    buffer_clear(&debugger->in);
    json_object_set_new(session->document, "link_lost", json_boolean(!debugger->channel.open));
    if (debugger->left || debugger->given_up)
        session_end(session, "debugger-left");
    if (debugger->left)
        transport_close(debugger);
    balance(session);
}

/* Again, only what a worker may say. */
static void describe_end(struct session *session) {
    static const char *const reasons[] = {"program-exited", "server-exited",     "stopped",
                                          "debugger-left",  "container-stopped", "abandoned"};
    static const char *const lists[] = {"causes", "results"};
    const json_t *end = session->job->result;
    const char *detail = json_get_text_or(end, "detail", session->job->problem.detail);
    json_t *code = json_object_get(end, "exit_code");
    if (json_is_integer(code) && json_integer_value(code) >= 0 && json_integer_value(code) < 512) {
        json_object_set(session->document, "exit_code", code);
        /* gdb stays after the program, so its leaving is not why the session was over. */
        if (!json_get_flag(end, "cut_short") &&
            (streq(session->reason, "debugger-left") || streq(session->reason, "deleted")))
            session->reason = "program-exited";
    }
    for (size_t i = 0; i < COUNT(reasons) && !session->reason; i++)
        if (streq(json_get_text(end, "reason"), reasons[i]))
            session->reason = reasons[i];
    if (!session->reason)
        session->reason = streq(session->job->problem.code, "unauthorized") ? "revoked" : "worker-failed";
    for (size_t i = 0; i < COUNT(lists); i++)
        take_list(session->document, end, lists[i]);
    json_set_text(session->document, "reason", session->reason);
    json_set_text(session->document, "detail", detail && strlen(detail) < 4096 ? detail : NULL);
}

static void drop_oldest_ended(struct sessions *sessions) {
    struct session *oldest = NULL;
    struct session *session = NULL;
    unsigned ended = 0;
    /* One that still has something to deliver stays for its ten minutes. */
    TAILQ_FOREACH(session, &sessions->all, entry)
        if (session->state == SESSION_ENDED && !session->transport.channel.out.length &&
            !session->transport.stream.kept.length && LIST_EMPTY(&session->watchers) && ended++ == 0)
            oldest = session;
    if (ended >= MAX_ENDED_SESSIONS)
        session_free(oldest);
}

static void on_ended(void *owner) {
    struct session *session = owner;
    struct problem *problem = &session->job->problem;
    json_int_t pid = json_get_number(session->document, "pid");
    AUTO_FREE char *holder = pid && streq(problem->code, "busy") ? holder_of(session->sessions, pid) : NULL;
    if (holder)
        replace(
            &problem->detail,
            xformat(
                "Process %lld is already being debugged, in the session of %s. 'jetson-debug sessions --all' shows it",
                pid, holder));
    /* Unlike a worker, a spooler goes on when its connection closes. */
    const char *reason = streq(problem->code, "unauthorized") ? "revoked" : "worker-failed";
    if (session->detached && problem->code)
        job_send(session->job, FRAME_STOP, reason, strlen(reason));
    if (session->state == SESSION_STARTING) {
        session_free(session);
        return;
    }
    describe_end(session);
    log_event(session, "ended", session->reason);
    drop_oldest_ended(session->sessions);
    session->stuck = session->job->timed_out;
    job_free(TAKE(session->job));
    /* The server's last packets still go out. */
    transport_drain(&session->transport);
    set_state(session, SESSION_ENDED);
    watch_time(&session->timer, SESSION_KEPT_MS, session_free, session);
}

static const struct job_events session_events = {on_started, on_data, on_output, balance, on_ended};

static struct session *session_new(struct session model, unsigned link_timeout, const char *id) {
    struct session *session = xzalloc(sizeof *session);
    *session = model;
    session->document =
        json_pack("{sosisssssososb}", "id", json_text(id), "link_timeout", (int)link_timeout, "debugger",
                  debugger_names[model.debugger], "user", model.token.user, "label",
                  json_text(*model.token.label ? model.token.label : NULL), "from",
                  json_text(model.adopted ? NULL : address_text(&model.from, false).text), "detached", model.detached);
    FOREACH_IN(key, strv_of("state uid privilege port pid reason detail exit_code started ended", " "))
        json_object_set_new(session->document, key, json_null());
    session->transport = (struct transport){.name = json_get_text(session->document, "id"),
                                            .link_timeout = link_timeout,
                                            .moved = on_debugger,
                                            .owner = session};
    TAILQ_INSERT_TAIL(&model.sessions->all, session, entry);
    return session;
}

static char *command_of(const struct job_description *asked) {
    enum { LONGEST = 1000 };
    AUTO_BUFFER struct buffer text = {0};
    if (asked->resume || asked->unit)
        buffer_format(&text, "%s %s ", asked->resume ? "resume" : "--unit",
                      asked->resume ? asked->resume : asked->unit);
    if (asked->pid)
        buffer_format(&text, "attach %d ", asked->pid);
    if (asked->tool)
        buffer_format(&text, "%s ", asked->tool->name);
    buffer_add_text(&text, asked->program ? QUOTED(asked->tree ? basename(asked->program) : asked->program) : "");
    STRV_FOREACH(word, asked->args)
        buffer_format(&text, " %s", text.length < LONGEST ? QUOTED(*word) : "");
    return xstrndup(trim(text.data), LONGEST);
}

struct session *session_start(struct sessions *sessions, struct jobs *jobs, const struct session_order *order) {
    const struct job_description *asked = order->asked;
    const struct config *config = &jobs->setup->config;
    AUTO_FREE char *id = asked->id ? xstrdup(asked->id) : random_hex(ID_LENGTH / 2);
    AUTO_FREE char *command = command_of(asked);
    AUTO_FREE char *holder = asked->pid ? holder_of(sessions, 0) : NULL;
    struct session *session =
        session_new((struct session){.sessions = sessions,
                                     .config = config,
                                     .token = order->credentials->token,
                                     .from = order->from,
                                     .at = order->at,
                                     .subject = xstrdup(order->subject),
                                     .debugger = asked->debugger,
                                     .debugs = description_debugs(asked),
                                     .starts_alone = asked->start,
                                     .wants_port = asked->listen,
                                     .detached = asked->detach},
                    asked->pid || asked->unit ? config->link_timeout : config->launch_link_timeout, id);
    json_object_set_new(session->document, "pid", asked->pid ? json_integer(asked->pid) : json_null());
    json_set_text(session->document, "command", command);
    json_set_text(asked->json, "id", id);
    if (holder)
        json_set_text(asked->json, "gpu_taken", holder);
    if (asked->detach)
        json_object_set_new(asked->json, "kept",
                            json_pack("{sssosOsssbsb}", "id", id, "command", json_text(command), "from",
                                      json_object_get(session->document, "from"), "started",
                                      BRIEF(time_text(time(NULL))), "debugs", session->debugs, "detached", true));
    session->job = job_start(jobs, order->credentials,
                             asked->resume     ? JOB_RESUME
                             : session->debugs ? JOB_DEBUG
                                               : JOB_RUN,
                             asked, &session_events, session);
    return session;
}

void session_adopt(struct sessions *sessions, struct jobs *jobs, const struct token *token, int fd) {
    struct session *session = session_new((struct session){.sessions = sessions,
                                                           .config = &jobs->setup->config,
                                                           .token = *token,
                                                           .subject = xstrdup("detached"),
                                                           .debugger = DEBUGGER_NONE,
                                                           .starts_alone = true,
                                                           .detached = true,
                                                           .adopted = true},
                                          0, NULL);
    session->job = job_adopt(jobs, token, fd, &session_events, session);
}

bool session_is_of(const struct session *session, const struct token *token) {
    return session->state != SESSION_STARTING && streq(session->token.hash.hex, token->hash.hex);
}

struct session *sessions_with_id(const struct sessions *sessions, const char *id) {
    struct session *session = NULL;
    TAILQ_FOREACH(session, &sessions->all, entry)
        if (streq(json_get_text(session->document, "id"), id))
            break;
    return session;
}

struct session *sessions_find(const struct sessions *sessions, const struct token *token, const char *id) {
    struct session *session = sessions_with_id(sessions, id);
    return session && session_is_of(session, token) ? session : NULL;
}

unsigned sessions_live(const struct sessions *sessions, const struct token *token) {
    unsigned count = 0;
    const struct session *session = NULL;
    TAILQ_FOREACH(session, &sessions->all, entry)
        count += session->state != SESSION_ENDED && (!token || streq(session->token.id, token->id));
    return count;
}

void sessions_stop(struct sessions *sessions) {
    sessions->stopping = true;
    for (struct session *session = TAILQ_FIRST(&sessions->all), *next = NULL; session; session = next) {
        next = TAILQ_NEXT(session, entry);
        if (session->detached && session->state == SESSION_CONNECTED)
            session_free(session);
        else
            session_end(session, "agent-stopped");
    }
}

bool sessions_are_delivering(const struct sessions *sessions) {
    const struct session *session = NULL;
    TAILQ_FOREACH(session, &sessions->all, entry)
        if ((session->transport.state == TRANSPORT_DRAINING && session->transport.channel.open) ||
            !LIST_EMPTY(&session->watchers))
            return true;
    return false;
}

void sessions_free(struct sessions *sessions) {
    for (struct session *session = TAILQ_FIRST(&sessions->all), *next = NULL; session; session = next) {
        next = TAILQ_NEXT(session, entry);
        if (session->state != SESSION_STARTING && session->state != SESSION_ENDED)
            log_event(session, "ended", "agent-stopped");
        session_free(session);
    }
}
