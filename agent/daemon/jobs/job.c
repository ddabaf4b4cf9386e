#include "job.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"
#include "daemon/caps.h"

void job_blame_worker(struct job *job, const char *what) {
    job_fail(job, "worker-failed", "The worker %s. See 'journalctl -u \"jetson-debug*\"' on the board", what);
}

static void on_end(void *owner) {
    struct job *job = owner;
    job->events->ended(job->owner);
}

static void on_silence(void *owner) {
    struct job *job = owner;
    job->timed_out = true;
    job_blame_worker(job, "did not answer in time");
}

/* The one place that changes the state. Only a job that has started and goes on may be silent for long. */
static void set_state(struct job *job, int state) {
    job->state = state;
    if (state == JOB_ENDED)
        watch_soon(&job->timer, on_end, job);
    else if (state == JOB_RUNNING && job->events->started)
        watch_cancel(&job->timer);
    else
        watch_time(&job->timer, state == JOB_ENDING ? 2 * ENDING_MS : JOB_SILENCE_MS, on_silence, job);
}

static void note_life(struct job *job) {
    if (job->state <= JOB_RUNNING && !job->events->started)
        set_state(job, job->state);
}

void job_fail(struct job *job, const char *code, const char *format, ...) {
    if (job->state == JOB_ENDED)
        return;
    job->problem.detail = FORMATTED(format);
    job->problem.code = xstrdup(code);
    set_state(job, JOB_ENDED);
}

json_t *job_checks(const json_t *message) {
    json_t *checks = json_array();
    JSON_FOREACH(check, json_object_get(message, "checks"))
        if (json_array_size(checks) < 64 && json_get_text(check, "id") && json_get_text(check, "state") &&
            json_dumpb(check, NULL, 0, 0) <= 16384)
            json_array_append(checks, check);
    return checks;
}

/* False for a frame that the worker may not send now. */
static bool take_frame(struct job *job, const struct frame *frame, json_t *message) {
    const struct job_events *events = job->events;
    bool starting = job->state == JOB_STARTING;
    if (frame->type == FRAME_OUTPUT && events->output) {
        events->output(job->owner, frame->data, frame->length);
    } else if (frame->type == FRAME_DATA && events->data && !(starting && events->started)) {
        if (starting)
            set_state(job, JOB_RUNNING);
        events->data(job->owner, frame->data, frame->length);
    } else if (frame->type == FRAME_DONE && events->data && !events->started) {
        set_state(job, JOB_ENDED);
    } else if (frame->type == FRAME_REPLY && starting && message && events->started) {
        set_state(job, JOB_RUNNING);
        events->started(job->owner, message);
    } else if (frame->type == FRAME_REPLY && starting && message && !events->data) {
        job->result = json_incref(message);
        set_state(job, JOB_ENDED);
    } else if (frame->type == FRAME_END && !starting && events->started && !job->result) {
        job->result = json_incref(message);
        set_state(job, JOB_ENDING);
    } else if (frame->type == FRAME_PROBLEM && starting && message) {
        job->problem.checks = json_object_get(message, "checks") ? job_checks(message) : NULL;
        job_fail(job, json_get_text_or(message, "code", "worker-failed"), "%.8000s",
                 json_get_text_or(message, "detail", "The worker gave no reason"));
    } else if (frame->type == FRAME_DENIED && starting) {
        AUTO_FREE char *code = xstrndup(frame->data, min_size(frame->length, 1024));
        char *detail = code;
        strsep(&detail, " ");
        job_fail(job, code, "%s", detail ? detail : "The broker gave no reason");
    } else {
        return false;
    }
    return true;
}

static void on_worker(void *owner) {
    struct job *job = owner;
    struct frame frame;
    for (int r = 0; job->state != JOB_ENDED && (r = frame_take(&job->channel.in, &frame));) {
        bool is_json =
            r > 0 && frame.type != FRAME_DATA && frame.type != FRAME_OUTPUT && frame.length <= MAX_WORKER_REPLY;
        AUTO_JSON json_t *message = is_json ? json_loadb(frame.data, frame.length, 0, NULL) : NULL;
        if (r < 0 || !take_frame(job, &frame, json_is_object(message) ? message : NULL))
            job_blame_worker(job, "sent nonsense");
    }
    if (job->channel.ended && job->state == JOB_ENDING)
        set_state(job, JOB_ENDED);
    if (job->channel.ended)
        job_blame_worker(job, "ended without an answer");
    note_life(job);
    if (job->state == JOB_ENDED)
        on_end(job);
    else if (job->events->moved)
        job->events->moved(job->owner);
}

/* Starts one of our programs, which is also told of a simulated board. Returns our end of its connection. */
static int start_helper(const struct setup *setup, const char *name, const char *argument) {
    AUTO_FREE char *path = helper_path(name);
    /* The variables of whoever started us would make a report differ from what a session finds. */
    char *environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", xformat("TMPDIR=%s", scratch_place()), NULL};
    int fd = spawn_connected((struct spawn){.argv = (char *[]){path, (char *)argument, (char *)setup->rootfs, NULL},
                                            .env = environment,
                                            .fds = {-1, -1, STDERR_FILENO, -1}},
                             1, &(pid_t){0});
    free(environment[1]);
    return fd;
}

static struct job *job_new(struct jobs *jobs, const struct job_events *events, void *owner) {
    struct job *job = xzalloc(sizeof *job);
    *job = (struct job){.events = events, .owner = owner};
    LIST_INSERT_HEAD(&jobs->all, job, entry);
    set_state(job, JOB_STARTING);
    return job;
}

static void open_channel(struct job *job, int fd, const char *whom) {
    if (fd < 0 || !channel_open(&job->channel, fd, on_worker, job))
        job_fail(job, "worker-failed", "Cannot reach the %s: %s", whom, strerror(fd < 0 ? -fd : EMFILE));
}

static void send_request(struct job *job, const struct setup *setup, const json_t *request) {
    const char *settings = setup->config.text ? setup->config.text : "";
    frame_add(&job->channel.out, FRAME_SETTINGS, settings, strlen(settings));
    frame_add_json(&job->channel.out, FRAME_REQUEST, request);
    channel_flush(&job->channel);
}

static bool has_room(const struct jobs *jobs, const struct token *token) {
    unsigned all = 0;
    unsigned own = 0;
    const struct job *job = NULL;
    LIST_FOREACH(job, &jobs->all, entry) {
        all++;
        own += streq(job->token.id, token->id);
    }
    return all < MAX_JOBS && own < MAX_JOBS_PER_TOKEN;
}

void jobs_drop_spare(void *owner) {
    struct jobs *jobs = owner;
    if (jobs->spare_timer.source)
        closep(&jobs->spare);
    watch_cancel(&jobs->spare_timer);
}

static int take_broker(struct jobs *jobs) {
    const struct setup *setup = jobs->setup;
    int fd = jobs->spare_timer.source && wait_for(jobs->spare, POLLIN, 0) < 0 ? take_fd(&jobs->spare) : -1;
    jobs_drop_spare(jobs);
    return fd >= 0         ? fd
           : setup->broker ? connect_to(setup->broker, SOCK_STREAM | SOCK_NONBLOCK)
                           : start_helper(setup, "jetson-debug-broker", setup->state);
}

void jobs_expect(void *owner) {
    enum { SPARE_MS = 500 };
    struct jobs *jobs = owner;
    jobs->spare = take_broker(jobs);
    watch_time(&jobs->spare_timer, SPARE_MS, jobs_drop_spare, jobs);
}

struct job *job_adopt(struct jobs *jobs, const struct token *token, int fd, const struct job_events *events,
                      void *owner) {
    struct job *job = job_new(jobs, events, owner);
    job->token = *token;
    open_channel(job, fd, "job");
    return job;
}

struct job *job_start(struct jobs *jobs, const struct credentials *credentials, enum job_kind kind,
                      const struct job_description *asked, const struct job_events *events, void *owner) {
    const struct setup *setup = jobs->setup;
    bool room = has_room(jobs, &credentials->token);
    struct job *job = job_new(jobs, events, owner);
    if (!room) {
        job_fail(job, "too-many", "Too many jobs are running; the limit is %d for a token and %d in all",
                 MAX_JOBS_PER_TOKEN, MAX_JOBS);
        return job;
    }
    job->token = credentials->token;
    open_channel(job, take_broker(jobs), "broker");

    struct job_request order = {.magic = JOB_MAGIC,
                                .kind = kind,
                                .wanted = description_rights(asked),
                                .pid = (uint32_t)asked->pid,
                                .detached = asked->detach};
    snprintf(order.token, sizeof order.token, "%s", credentials->secret);
    snprintf(order.container, sizeof order.container, "%s", asked->container ? asked->container : "");
    buffer_add(&job->channel.out, &order, sizeof order);
    send_request(job, setup, asked->json);
    return job;
}

struct job *job_start_report(struct jobs *jobs, const struct credentials *credentials, const struct job_events *events,
                             void *owner) {
    const struct token *token = credentials->secret ? &credentials->token : NULL;
    struct job *job = job_new(jobs, events, owner);
    const struct setup *setup = jobs->setup;
    /* Started by an ordinary user, the broker can add nothing. */
    bool powerless = !setup->broker && geteuid() != 0 && (token || !setup->rootfs);
    enum privilege ceiling = powerless                     ? PRIVILEGE_USER
                             : !token || token->allow_root ? PRIVILEGE_ROOT
                                                           : PRIVILEGE_GROUPS;
    AUTO_JSON json_t *request = json_pack("{sisosI}", "ceiling", ceiling, "user", json_text(token ? token->user : NULL),
                                          "uid", (json_int_t)(token ? token->uid : 0));
    open_channel(job,
                 setup->prober ? connect_to(setup->prober, SOCK_STREAM | SOCK_NONBLOCK)
                               : start_helper(setup, "jetson-debug-worker", "status"),
                 "worker");
    send_request(job, setup, request);
    return job;
}

void job_free(struct job *job) {
    if (!job)
        return;
    LIST_REMOVE(job, entry);
    watch_cancel(&job->timer);
    channel_close(&job->channel);
    json_decref(job->result);
    json_decref(job->problem.checks);
    FREE_ALL(job->problem.code, job->problem.detail, job);
}

void job_send(struct job *job, enum frame_type type, const char *data, size_t length) {
    frame_add(&job->channel.out, type, data, length);
    channel_flush(&job->channel);
    note_life(job);
}

bool job_is_behind(const struct job *job) {
    return job->channel.out.length >= BACKLOG;
}

void job_pause(struct job *job, bool paused) {
    job->channel.paused = paused;
    channel_flush(&job->channel);
}

void job_end(struct job *job) {
    if (job->state == JOB_ENDED)
        return;
    job_pause(job, false);
    shutdown(job->channel.fd, SHUT_WR);
    set_state(job, JOB_ENDING);
}
