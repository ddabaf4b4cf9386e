/* A session whose stream is a detached job's output, from its start and as it comes. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "spool.h"
#include "wire/detached.h"
#include "wire/stdio.h"
#include "worker/trees/label.h"
#include "worker/trees/store.h"

enum { LOOK_MS = 20, SIGN_OF_LIFE_MS = 250 };

struct resumption {
    struct worker *worker;
    char *folder;
    int spool;
    struct buffer read, from_host;
    uint64_t sent, unacknowledged; /* bytes of output */
    bool connected, is_done;
    int64_t next_sign;
};

static void tell_spooler(const struct resumption *resumption, enum frame_type type, const char *text) {
    AUTO_CLOSE int fd = open(UNDER(resumption->folder, CONTROL_NAME), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUFFER struct buffer frame = {0};
    frame_add(&frame, type, text, strlen(text));
    buffer_pour(&frame, fd);
}

static void tell_host(struct resumption *resumption, enum frame_type type, const char *data, size_t length) {
    AUTO_BUFFER struct buffer frame = {0};
    bool is_output = type == STDIO_OUTPUT || type == STDIO_ERROR;
    frame_add(&frame, type, data, length);
    if (!resumption->worker->asked->start)
        frame_write(AGENT_FD, FRAME_DATA, frame.data, frame.length);
    else if (is_output)
        frame_write(AGENT_FD, FRAME_OUTPUT, data, length);
    resumption->unacknowledged += is_output && !resumption->worker->asked->start ? length : 0;
}

static void conclude(struct resumption *resumption, const char *outcome, size_t length) {
    json_t *end = json_loadb(outcome, length, 0, NULL);
    tell_host(resumption, STDIO_EXIT, outcome, length);
    json_set_text(end, "reason", "program-exited");
    worker_send(FRAME_END, end);
    resumption->is_done = true;
}

/* False when the host sends nonsense. */
static bool take_from_agent(struct resumption *resumption) {
    struct buffer *input = &resumption->worker->input;
    struct frame frame;
    while (frame_take(input, &frame) > 0) {
        resumption->connected |= frame.type == FRAME_CONNECT;
        buffer_add(&resumption->from_host, frame.data, frame.type == FRAME_DATA ? frame.length : 0);
    }
    while (frame_take(&resumption->from_host, &frame) > 0) {
        AUTO_FREE char *text = xstrndup(frame.data, min_size(frame.length, 20));
        if (frame.type == STDIO_ACK)
            resumption->unacknowledged -= min_size(resumption->unacknowledged, strtoull(text, NULL, 10));
        if (frame.type == STDIO_SIGNAL) {
            tell_spooler(resumption, STDIO_SIGNAL, text);
            tell_host(resumption, STDIO_ACK, "0", 1);
        }
    }
    return resumption->from_host.length <= FRAME_LIMIT;
}

static void take_note(struct resumption *resumption, const struct frame *frame) {
    AUTO_JSON json_t *note = json_loadb(frame->data, frame->length, 0, NULL);
    uint64_t before = (uint64_t)json_get_number(note, "before");
    AUTO_FREE char *notice = xformat("jetson-debug: %ju bytes of output are left out here. An earlier resume has had "
                                     "them, and they made room for more\n",
                                     (uintmax_t)(before - resumption->sent));
    if (before > resumption->sent)
        tell_host(resumption, STDIO_ERROR, notice, strlen(notice));
    resumption->sent = before;
}

/* The job counts as over once the spooler has let go of its folder, so that a host can then delete that. */
static bool is_running(const struct resumption *resumption) {
    AUTO_CLOSE int lock = folder_lock(resumption->folder, LOCK_EX | LOCK_NB);
    return lock == -EWOULDBLOCK;
}

/* Sends one frame. False if there is none just now. */
static bool advance(struct resumption *resumption) {
    static const char vanished[] = "{\"reason\": \"vanished\"}";
    struct frame frame;
    struct stat status;
    struct buffer rest = resumption->read;
    int r = frame_take(&rest, &frame);
    bool runs = r > 0 && frame.type != STDIO_EXIT ? true : is_running(resumption);
    if (r == 0 && fstat(resumption->spool, &status) == 0 && buffer_read(&resumption->read, resumption->spool) > 0)
        return true;
    if (r == 0 && !status.st_nlink && path_exists(UNDER(resumption->folder, SPOOL_NAME))) {
        closep(&resumption->spool);
        return (resumption->spool = file_open(UNDER(resumption->folder, SPOOL_NAME), NULL)) >= 0;
    }
    if (!runs)
        conclude(resumption, r > 0 ? frame.data : vanished, r > 0 ? frame.length : strlen(vanished));
    if (r <= 0 || frame.type == STDIO_EXIT)
        return false;
    if (frame.type == ARCHIVE_NOTE)
        take_note(resumption, &frame);
    else
        tell_host(resumption, frame.type, frame.data, frame.length);
    resumption->sent += frame.type == ARCHIVE_NOTE ? 0 : frame.length;
    resumption->read = rest;
    return true;
}

static const char *open_job(struct resumption *resumption) {
    AUTO_FREE char *top = NULL;
    struct frame frame;
    store_folder(resumption->worker, "trees", &top);
    resumption->folder = path_under(top, PATH(JOB_FOLDER, resumption->worker->asked->resume));
    if ((resumption->spool = file_open(UNDER(resumption->folder, SPOOL_NAME), NULL)) < 0)
        return "is not among your account's detached jobs. One that was resumed to its end is gone; 'jetson-debug "
               "sessions' lists the others";
    buffer_read(&resumption->read, resumption->spool);
    struct buffer rest = resumption->read;
    AUTO_JSON json_t *note = frame_take(&rest, &frame) > 0 ? json_loadb(frame.data, frame.length, 0, NULL) : NULL;
    return json_get_number(note, "version") > SPOOL_VERSION ? "was stored by a newer agent; upgrade this one" : NULL;
}

int job_resume(struct worker *worker) {
    static struct resumption resumption;
    resumption.worker = worker;
    const char *fault = open_job(&resumption);
    if (fault)
        return worker_refuse("not-found", NULL, "%s %s", worker->asked->resume, fault);
    AUTO_JSON json_t *label = label_read(resumption.folder);
    worker_send(FRAME_REPLY,
                json_pack("{ssso}", "privilege", "user", "program", json_text(json_get_text(label, "program"))));
    while (!resumption.is_done && take_from_agent(&resumption)) {
        bool has_room = resumption.connected && resumption.unacknowledged < STDIO_WINDOW;
        bool has_more = has_room && advance(&resumption);
        bool has_all = has_room && !has_more && !resumption.unacknowledged;
        if (now_ms() >= resumption.next_sign) {
            tell_spooler(&resumption, STDIO_ACK, has_all ? PATH("%ju", (uintmax_t)resumption.sent) : "");
            resumption.next_sign = now_ms() + SIGN_OF_LIFE_MS;
        }
        if (!resumption.is_done && wait_for(AGENT_FD, POLLIN, now_ms() + (has_more ? 0 : LOOK_MS)) == 0 &&
            buffer_read(&worker->input, AGENT_FD) <= 0)
            break;
    }
    return resumption.is_done ? 0 : worker_send(FRAME_END, json_pack("{ss}", "reason", "debugger-left"));
}
