/* Stands between the agent and the worker of a detached job, as wire/detached.h tells. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "spool.h"
#include "wire/detached.h"
#include "worker/keeper.h"
#include "worker/session/loop.h"
#include "worker/trees/label.h"
#include "worker/trees/quota.h"
#include "worker/trees/store.h"

enum { RESERVED_AT_ONCE = 1 << 20, RETRY_MS = 1000, MOST_UNWRITTEN = 16 << 20 };

struct spooler {
    struct worker *worker;
    char *folder;
    int lock, spool, control, agent, signals;
    uid_t agents_uid;
    struct buffer to_worker, from_worker, stream, orders, unwritten;
    json_t *ready, *outcome, *end;
    uint64_t size, reserved; /* of the file */
    uint64_t stored,
        owed; /* bytes of output: in this file and those before; those that the worker waits to have acknowledged */
    bool started, ending, is_full, worker_gone;
    char *reason; /* for which we have ended it */
    int64_t abandoned_at, next_try;
};

static uid_t peer_of(int fd) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

/* Takes the members. */
static int describe(const struct spooler *spooler, json_t *members) {
    AUTO_JSON json_t *label = label_read(spooler->folder);
    if (!json_object_get(label, "job"))
        json_object_set_new(label, "job", json_object());
    json_object_update(json_object_get(label, "job"), members);
    json_decref(members);
    label_renew(label, spooler->worker->asked->owner);
    json_set_text(label, "program", spooler->worker->asked->program);
    return label_write(spooler->folder, label);
}

/* Whoever is reading the last one still has it whole. */
static int begin_spool(struct spooler *spooler) {
    AUTO_FREE char *note = xformat("{\"version\": %d, \"before\": %ju}", SPOOL_VERSION, (uintmax_t)spooler->stored);
    AUTO_FREE char *path = path_under(spooler->folder, SPOOL_NAME);
    AUTO_FREE char *draft = xformat("%s.new", path);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : frame_write(fd, ARCHIVE_NOTE, note, strlen(note));
    if (r < 0 || rename(draft, path) < 0)
        return r < 0 ? r : -errno;
    closep(&spooler->spool);
    spooler->spool = take_fd(&fd);
    spooler->size = FRAME_HEADER + strlen(note);
    spooler->next_try = 0;
    return 0;
}

static int make_folder(struct spooler *spooler) {
    const struct job_description *asked = spooler->worker->asked;
    AUTO_FREE char *top = NULL;
    int r = store_folder(spooler->worker, "trees", &top);
    spooler->folder = path_under(top, PATH(JOB_FOLDER, asked->id));
    if (r < 0 || mkdir(spooler->folder, 0700) < 0)
        return r < 0 ? r : -errno;
    AUTO_FREE char *control = path_under(spooler->folder, CONTROL_NAME);
    spooler->lock = folder_lock(spooler->folder, LOCK_SH);
    r = mkfifo(control, 0600) < 0 || (spooler->control = open(control, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0
            ? -errno
            : begin_spool(spooler);
    r = r < 0 ? r : describe(spooler, json_deep_copy(asked->kept));
    if (r < 0)
        folder_remove(spooler->folder);
    return r;
}

static void tell_job(struct spooler *spooler, enum frame_type type, const char *text) {
    AUTO_BUFFER struct buffer frame = {0};
    frame_add(&frame, type, text, strlen(text));
    frame_add(&spooler->to_worker, FRAME_DATA, frame.data, frame.length);
}

static void end_job(struct spooler *spooler, const char *reason) {
    if (spooler->ending)
        return;
    spooler->ending = true;
    spooler->reason = xstrdup(reason);
    frame_add(&spooler->to_worker, FRAME_STOP, reason, strlen(reason));
}

/* systemd holds the first connection too. */
static void drop_agent(struct spooler *spooler) {
    shutdown(spooler->agent, SHUT_RDWR);
    closep(&spooler->agent);
    buffer_clear(&spooler->worker->input);
}

static void take_from_agent(struct spooler *spooler) {
    struct frame frame;
    bool gone = buffer_read(&spooler->worker->input, spooler->agent) <= 0;
    while (frame_take(&spooler->worker->input, &frame) > 0) {
        AUTO_FREE char *text = xstrndup(frame.data, frame.length);
        if (frame.type == FRAME_STOP)
            end_job(spooler, text);
        if (frame.type != FRAME_CONNECT || spooler->started)
            continue;
        spooler->started = true;
        frame_add(&spooler->to_worker, FRAME_CONNECT, NULL, 0);
        tell_job(spooler, STDIO_INPUT, "");
    }
    if (gone && !spooler->started)
        end_job(spooler, "debugger-left");
    /* An agent that has told us to end waits for that. */
    if (gone && !spooler->ending)
        drop_agent(spooler);
}

static void take_new_agent(struct spooler *spooler) {
    AUTO_CLOSE int fd = accept4(LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
    AUTO_FREE char *text = json_dumps(spooler->ready, JSON_COMPACT);
    if (fd < 0 || peer_of(fd) != spooler->agents_uid || !spooler->started || !text)
        return;
    drop_agent(spooler);
    spooler->agent = take_fd(&fd);
    frame_write(spooler->agent, FRAME_REPLY, text, strlen(text));
}

/* There is no host to ask for a source file. */
static void take_stream(struct spooler *spooler) {
    struct frame frame;
    while (frame_take(&spooler->stream, &frame) > 0)
        if (frame.type == STDIO_OUTPUT || frame.type == STDIO_ERROR) {
            frame_add(&spooler->unwritten, frame.type, frame.data, frame.length);
        } else if (frame.type == STDIO_EXIT && !spooler->outcome) {
            spooler->outcome = json_loadb(frame.data, frame.length, 0, NULL);
        } else if (frame.type == STDIO_WANT_FILE || frame.type == STDIO_WANT_BUILD) {
            tell_job(spooler, STDIO_ANSWER, "");
        }
}

static void take_from_worker(struct spooler *spooler) {
    struct frame frame;
    spooler->worker_gone = buffer_read(&spooler->from_worker, WORKER_FD) <= 0;
    while (frame_take(&spooler->from_worker, &frame) > 0) {
        /* Whoever hears of the refusal must find nothing left. */
        if (frame.type == FRAME_PROBLEM && !spooler->started)
            folder_remove(spooler->folder);
        if (frame.type == FRAME_DATA)
            buffer_add(&spooler->stream, frame.data, frame.length);
        else if (frame.type != FRAME_OUTPUT && frame.type != FRAME_END)
            frame_write(spooler->agent, frame.type, frame.data, frame.length);
        if (frame.type == FRAME_REPLY && !spooler->ready &&
            (spooler->ready = json_loadb(frame.data, frame.length, 0, NULL)))
            json_object_set(spooler->ready, "kept", spooler->worker->asked->kept);
        if (frame.type == FRAME_END && !spooler->end)
            spooler->end = json_loadb(frame.data, frame.length, 0, NULL);
    }
    take_stream(spooler);
}

static void acknowledge(struct spooler *spooler) {
    if (spooler->owed)
        tell_job(spooler, STDIO_ACK, PATH("%ju", (uintmax_t)spooler->owed));
    spooler->owed = 0;
}

static void take_orders(struct spooler *spooler) {
    struct frame frame;
    int r = 0;
    buffer_read(&spooler->orders, spooler->control);
    spooler->abandoned_at = now_ms() + (int64_t)spooler->worker->config.detach_timeout * 1000;
    while ((r = frame_take(&spooler->orders, &frame)) > 0) {
        AUTO_FREE char *text = xstrndup(frame.data, frame.length);
        if (frame.type == STDIO_SIGNAL)
            tell_job(spooler, STDIO_SIGNAL, text);
        /* A host has had all that the file has, so that can make room. */
        if (frame.type == STDIO_ACK && spooler->is_full && streq(text, PATH("%ju", (uintmax_t)spooler->stored)) &&
            begin_spool(spooler) == 0)
            acknowledge(spooler);
    }
    if (r < 0)
        buffer_clear(&spooler->orders);
}

/* Whole frames only. False when the disk takes no more. */
static bool write_frames(struct spooler *spooler) {
    struct frame frame;
    for (struct buffer rest = spooler->unwritten; frame_take(&rest, &frame) > 0;
         buffer_drop(&spooler->unwritten, FRAME_HEADER + frame.length)) {
        if (write_all(spooler->spool, spooler->unwritten.data, FRAME_HEADER + frame.length) < 0)
            return ftruncate(spooler->spool, (off_t)spooler->size) > 0;
        spooler->size += FRAME_HEADER + frame.length;
        spooler->stored += frame.length;
        spooler->owed += frame.length;
    }
    return true;
}

/* Without an acknowledgement the worker soon stops reading, and the program waits as it would for a slow pipe. */
static void store(struct spooler *spooler) {
    if (now_ms() < spooler->next_try)
        return;
    bool has_room = write_frames(spooler);
    if (has_room && spooler->size > spooler->reserved &&
        (has_room = quota_reserve(spooler->worker, spooler->folder, spooler->size + RESERVED_AT_ONCE)))
        spooler->reserved = spooler->size + RESERVED_AT_ONCE;
    if (has_room)
        acknowledge(spooler);
    if (spooler->is_full == has_room)
        describe(spooler, json_pack("{sb}", "full", spooler->is_full = !has_room));
    spooler->next_try = has_room ? 0 : now_ms() + RETRY_MS;
}

static void turn(struct spooler *spooler) {
    enum { AGENT, WORKER, LISTENER, CONTROL, SIGNALS };
    if (buffer_send(&spooler->to_worker, WORKER_FD) < 0)
        buffer_clear(&spooler->to_worker);
    if (spooler->ending && !spooler->to_worker.length)
        shutdown(WORKER_FD, SHUT_WR);
    short of_worker = poll_events(spooler->unwritten.length < MOST_UNWRITTEN, &spooler->to_worker);
    struct pollfd fds[] = {{spooler->ending ? -1 : spooler->agent, POLLIN, 0},
                           {spooler->worker_gone ? -1 : WORKER_FD, of_worker, 0},
                           {LISTENER_FD, POLLIN, 0},
                           {spooler->control, POLLIN, 0},
                           {spooler->signals, POLLIN, 0}};
    poll(fds, COUNT(fds),
         poll_timeout(spooler->is_full  ? spooler->next_try
                      : spooler->ending ? NO_DEADLINE
                                        : spooler->abandoned_at));
    if (fds[AGENT].revents)
        take_from_agent(spooler);
    if (fds[WORKER].revents & ~POLLOUT)
        take_from_worker(spooler);
    if (fds[LISTENER].revents)
        take_new_agent(spooler);
    if (fds[CONTROL].revents)
        take_orders(spooler);
    if (fds[SIGNALS].revents && keeper_told_to_end(spooler->signals))
        end_job(spooler, "stopped");
    if (now_ms() >= spooler->abandoned_at)
        end_job(spooler, "abandoned");
    store(spooler);
}

/* A worker that was killed has had no last word. */
static void conclude(struct spooler *spooler) {
    const char *reason = json_get_text(spooler->outcome, "reason");
    AUTO_JSON json_t *outcome = spooler->outcome ? json_incref(spooler->outcome) : json_object();
    if (!spooler->outcome)
        json_set_text(outcome, "reason",
                      reason = spooler->reason ? spooler->reason
                                               : json_get_text_or(spooler->end, "reason", "worker-failed"));
    frame_add_json(&spooler->unwritten, STDIO_EXIT, outcome);
    /* On a full disk, the rest waits for room or for a host. */
    for (spooler->next_try = 0, store(spooler); spooler->unwritten.length && now_ms() < spooler->abandoned_at;)
        turn(spooler);
    fsync(spooler->spool);
    quota_reserve(spooler->worker, spooler->folder, min_size(spooler->size, spooler->reserved));
    describe(spooler, json_pack("{sssssO?sb}", "ended", BRIEF(time_text(time(NULL))), "reason",
                                reason ? reason : "program-exited", "exit_code", json_object_get(outcome, "exit_code"),
                                "full", false));
}

int spooler_serve(struct worker *worker) {
    static struct spooler spooler;
    const char *settings = worker->config.text;
    spooler = (struct spooler){worker, .spool = -1, .agent = AGENT_FD, .agents_uid = peer_of(AGENT_FD),
                               .abandoned_at = now_ms() + (int64_t)worker->config.detach_timeout * 1000};
    spooler.signals = keeper_signals();
    prctl(PR_SET_DUMPABLE, 0);
    int r = make_folder(&spooler);
    if (r < 0)
        return store_refuse(spooler.folder, r);
    json_object_del(worker->asked->json, "start");
    frame_add(&spooler.to_worker, FRAME_SETTINGS, settings, strlen(settings));
    frame_add_json(&spooler.to_worker, FRAME_REQUEST, worker->asked->json);
    while (!spooler.worker_gone)
        turn(&spooler);
    if (spooler.started)
        conclude(&spooler);
    else
        folder_remove(spooler.folder);
    closep(&spooler.lock);
    if (streq(spooler.reason, "abandoned"))
        json_set_text(spooler.end, "reason", spooler.reason);
    AUTO_FREE char *end = json_dumps(spooler.end, JSON_COMPACT);
    if (end)
        frame_write(spooler.agent, FRAME_END, end, strlen(end));
    drop_agent(&spooler);
    wait(NULL);
    return 0;
}
