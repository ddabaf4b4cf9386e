#include "shortcuts.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/strv.h"
#include "base/text.h"

#define THREADS "qXfer:threads:read::0,1000"
#define FEATURES "qXfer:features:read:target.xml:"
/* gdb reads a stack in lines, and keeps them for the whole stop. */
enum { BLOCK = 0x200, STACK_LINE = 0x40, LONGEST_READ = 0x800, MAX_ANSWERS = 512, MAX_AHEAD = 48, RECENT_STOPS = 4 };

static bool starts_with_any(const char *request, const char *prefixes) {
    FOREACH_IN(prefix, strv_of(prefixes, " "))
        if (after_prefix(request, prefix))
            return true;
    return false;
}

/* Neither runs a host thread, nor writes its registers or any memory that we keep. */
static bool keeps_answers(const char *request) {
    return starts_with_any(
               request, "m g p T Z z H ! qSymbol: vFile: vCUDA qnv. QPassSignals: QNonStop:0 qT qAttached qOffsets") ||
           (after_prefix(request, "qXfer:") && strstr(request, ":read:"));
}

static bool is_repeatable(const char *request) {
    return streq(request, "g") || request[0] == 'T' || streq(request, THREADS);
}

static struct answer *find(const struct shortcuts *shortcuts, const char *request) {
    VEC_FOREACH(answer, shortcuts->answers)
        if (streq(answer->request, request))
            return answer;
    return NULL;
}

static void forget(struct shortcuts *shortcuts, struct answer *answer) {
    if (!answer)
        return;
    FREE_ALL(answer->request, answer->text);
    buffer_free(&answer->raw);
    *answer = shortcuts->answers.items[--shortcuts->answers.count];
}

static void forget_all(struct shortcuts *shortcuts) {
    while (shortcuts->answers.count)
        forget(shortcuts, shortcuts->answers.items);
    shortcuts->era++;
}

static void keep(struct shortcuts *shortcuts, const char *request, const struct rsp_item *item) {
    forget(shortcuts, find(shortcuts, request));
    if (shortcuts->answers.count == MAX_ANSWERS || (item->body[0] == 'E' && item->body[1] != '.'))
        return;
    struct answer *answer = VEC_ADD(shortcuts->answers);
    *answer = (struct answer){.request = xstrdup(request), .text = xstrdup(item->body)};
    buffer_add(&answer->raw, item->raw, item->raw_length);
}

static void send_own_request(struct shortcuts *shortcuts, const char *request, bool answered) {
    rsp_add_packet(&shortcuts->to_link, "%s", request);
    rsp_add_notice(&shortcuts->to_link, RSP_OURS "wait");
    *VEC_ADD(shortcuts->own_requests) = (struct own_request){xstrdup(request), answered, shortcuts->era};
}

/* What the memory is that "mADDRESS,LENGTH" reads, or that "Z0,ADDRESS,KIND" changes. */
static enum range_kind kind_of(const struct shortcuts *shortcuts, const char *numbers, struct range *range) {
    char *end = NULL;
    range->start = strtoull(numbers, &end, 16);
    range->end = range->start + (*end == ',' ? strtoull(end + 1, NULL, 16) : 0);
    return tracker_process(&shortcuts->tracker) == shortcuts->process ? ranges_kind(&shortcuts->ranges, *range)
                                                                      : RANGE_OTHER;
}

static void note_use(struct shortcuts *shortcuts, const char *request) {
    if (json_object_size(shortcuts->used) < MAX_AHEAD || json_object_get(shortcuts->used, request))
        json_object_set_new(shortcuts->used, request, json_integer(shortcuts->stops));
}

/* What gdb needed at the last few stops, it is likely to need at this one. */
static void send_ahead(struct shortcuts *shortcuts) {
    json_t *recent = json_object();
    struct range range = {0};
    JSON_MEMBERS(request, stop, shortcuts->used)
        if (json_integer_value(stop) + RECENT_STOPS >= shortcuts->stops &&
            (request[0] != 'm' || kind_of(shortcuts, request + 1, &range))) {
            json_object_set(recent, request, stop);
            send_own_request(shortcuts, request, false);
        }
    json_decref(shortcuts->used);
    shortcuts->used = recent;
    shortcuts->fresh = false;
}

/* These open every conversation. */
static void send_opening(struct shortcuts *shortcuts, const char *request) {
    AUTO_FREE char *of_process =
        xformat("qAttached:%x qOffsets qXfer:auxv:read::0,1000 qTStatus qTfP qXfer:btrace-conf:read::0,1000",
                shortcuts->process);
    AUTO_STRV struct strv reads =
        strv_of(streq(request, FEATURES "0,1000")           ? FEATURES "1000,1000 " FEATURES "2000,1000 qTStatus qTfV"
                : shortcuts->fresh && shortcuts->stops == 1 ? of_process
                                                            : NULL,
                " ");
    STRV_FOREACH(read, reads)
        send_own_request(shortcuts, *read, false);
}

/* False if a block is missing; that is then on its way. */
static bool read_constant(struct shortcuts *shortcuts, struct range range, struct buffer *to_relay) {
    AUTO_BUFFER struct buffer hex = {0};
    bool whole = true;
    for (uint64_t block = range.start - range.start % BLOCK; block < range.end; block += BLOCK) {
        AUTO_FREE char *request = xformat("m%" PRIx64 ",%x", block, BLOCK);
        const struct answer *answer = find(shortcuts, request);
        note_use(shortcuts, request);
        if (!answer)
            send_own_request(shortcuts, request, false);
        whole = whole && answer && strlen(answer->text) == (size_t)2 * BLOCK;
        buffer_add_text(&hex, whole ? answer->text : "");
    }
    if (whole)
        rsp_add_packet(to_relay, "%.*s", (int)(2 * (range.end - range.start)), hex.data + 2 * (range.start % BLOCK));
    return whole;
}

static bool answer_read(struct shortcuts *shortcuts, const char *request, struct buffer *to_relay) {
    struct range range = {0};
    enum range_kind kind = request[0] == 'm' ? kind_of(shortcuts, request + 1, &range) : RANGE_OTHER;
    if (kind == RANGE_CONSTANT && range.end - range.start <= LONGEST_READ)
        return read_constant(shortcuts, range, to_relay);
    bool of_stack = kind == RANGE_STACK && shortcuts->deciding && range.end - range.start == STACK_LINE;
    if (of_stack || streq(request, THREADS))
        note_use(shortcuts, request);
    struct answer *answer = request[0] != 'm' || of_stack ? find(shortcuts, request) : NULL;
    if (!answer)
        return false;
    buffer_add(to_relay, answer->raw.data, answer->raw.length);
    if (!is_repeatable(request))
        forget(shortcuts, answer);
    return true;
}

/* A breakpoint that went in once goes in and out again for as long as its code is mapped. The server's own CUDA packets
 * that it answers with OK have no other answer. */
static bool is_sure(const struct shortcuts *shortcuts, const char *request) {
    struct range range = {0};
    if (!starts_with_any(request, "Z0, z0,"))
        return starts_with_any(request, "QPassSignals: QNonStop:0 !") || json_object_get(shortcuts->confirmed, request);
    AUTO_FREE char *insertion = xformat("Z%s", request + 1);
    return json_object_get(shortcuts->confirmed, insertion) &&
           kind_of(shortcuts, request + 3, &range) == RANGE_CONSTANT;
}

static bool take_request(struct shortcuts *shortcuts, const char *request, struct buffer *to_relay) {
    if (!keeps_answers(request)) {
        forget_all(shortcuts);
        return false;
    }
    /* The first makes another thread current, and the second lets the server find more. */
    if (starts_with_any(request, "Hg qSymbol:")) {
        forget(shortcuts, find(shortcuts, "g"));
        forget(shortcuts, find(shortcuts, THREADS));
        shortcuts->era++;
        return false;
    }
    shortcuts->deciding &= request[0] != 'z' && !streq(request, THREADS);
    send_opening(shortcuts, request);
    if (shortcuts->fresh)
        send_ahead(shortcuts);
    if (!is_sure(shortcuts, request))
        return answer_read(shortcuts, request, to_relay);
    send_own_request(shortcuts, request, true);
    rsp_add_packet(to_relay, "OK");
    return true;
}

bool shortcuts_send(struct shortcuts *shortcuts, struct ends *ends) {
    const struct tracker *tracker = &shortcuts->tracker;
    struct rsp_item item;
    bool answered = false;
    if (!shortcuts->used) {
        shortcuts->used = json_object();
        shortcuts->confirmed = json_object();
    }
    buffer_add(&shortcuts->from_relay.in, ends->to_board.data, ends->to_board.length);
    buffer_clear(&ends->to_board);
    while (rsp_take(&shortcuts->from_relay, &item)) {
        bool counts = shortcuts->enabled && item.kind == RSP_PACKET && tracker->no_acks && !tracker->non_stop &&
                      !tracker->running;
        if (counts && take_request(shortcuts, item.body, &ends->from_board.in)) {
            answered = true;
            continue;
        }
        if (item.kind == RSP_PACKET)
            replace(&shortcuts->pending, counts ? xstrdup(item.body) : NULL);
        tracker_from_gdb(&shortcuts->tracker, &item);
        buffer_add(&shortcuts->to_link, item.raw, item.raw_length);
    }
    return answered;
}

static void finish_own_request(struct shortcuts *shortcuts, const struct rsp_item *item) {
    struct own_request own_request = shortcuts->own_requests.items[0];
    memmove(shortcuts->own_requests.items, shortcuts->own_requests.items + 1,
            --shortcuts->own_requests.count * sizeof own_request);
    if (!own_request.answered && own_request.era == shortcuts->era)
        keep(shortcuts, own_request.request, item);
    if (own_request.request[0] == 'Z' && !streq(item->body, "OK")) {
        log_warning("the board could not put a breakpoint back (%s); has the program been killed?",
                    own_request.request);
        json_object_del(shortcuts->confirmed, own_request.request);
    }
    free(own_request.request);
}

/* A stop names the stack and frame pointers, and gdb reads the frame there. */
static void expect_frame(struct shortcuts *shortcuts, const char *stop) {
    for (const char *at = stop; (at = strchr(at, ':')); at++) {
        AUTO_FREE char *hex = xstrndup(at + 1, strcspn(at + 1, ";"));
        AUTO_BUFFER struct buffer bytes = {0};
        uint64_t address = 0;
        if (hex_decode(&bytes, hex) && bytes.length == sizeof address)
            memcpy(&address, bytes.data, sizeof address);
        AUTO_FREE char *request = xformat("m%" PRIx64 ",%x", address - address % STACK_LINE, STACK_LINE);
        if (ranges_kind(&shortcuts->ranges, (struct range){address, address + 1}) == RANGE_STACK)
            note_use(shortcuts, request);
    }
}

static void take_answer(struct shortcuts *shortcuts, const struct rsp_item *item) {
    AUTO_FREE char *request = TAKE(shortcuts->pending);
    tracker_from_server(&shortcuts->tracker, item);
    if (rsp_is_stop(item)) {
        forget_all(shortcuts);
        shortcuts->stops++;
        shortcuts->fresh = shortcuts->deciding = true;
        if (shortcuts->process != tracker_process(&shortcuts->tracker) || rsp_packet(item, "T05exec:"))
            json_object_clear(shortcuts->confirmed);
        shortcuts->process = tracker_process(&shortcuts->tracker);
        expect_frame(shortcuts, item->body);
    } else if (rsp_packet(item, "W") || rsp_packet(item, "X") || after_prefix(request, "D") ||
               after_prefix(request, "vKill")) {
        shortcuts->process = -1;
    } else if (request && is_repeatable(request)) {
        keep(shortcuts, request, item);
    } else if (request && streq(item->body, "OK") && starts_with_any(request, "Z0, qnv.") &&
               json_object_size(shortcuts->confirmed) < 65536) {
        json_object_set_new(shortcuts->confirmed, request, json_true());
    }
}

void shortcuts_receive(struct shortcuts *shortcuts, struct ends *ends) {
    struct rsp_item item;
    shortcuts->from_link.has_runs = true;
    while (rsp_take(&shortcuts->from_link, &item))
        if (rsp_notice(&item, RSP_OURS "ranges:")) {
            ranges_parse(&shortcuts->ranges, rsp_notice(&item, RSP_OURS "ranges:"));
        } else if (item.kind == RSP_PACKET && shortcuts->own_requests.count) {
            finish_own_request(shortcuts, &item);
        } else {
            if (item.kind == RSP_PACKET)
                take_answer(shortcuts, &item);
            buffer_add(&ends->from_board.in, item.raw, item.raw_length);
        }
}

void shortcuts_free(struct shortcuts *shortcuts) {
    forget_all(shortcuts);
    VEC_FOREACH(own_request, shortcuts->own_requests)
        free(own_request->request);
    free(shortcuts->own_requests.items);
    free(shortcuts->answers.items);
    free(shortcuts->ranges.items);
    free(shortcuts->pending);
    rsp_reader_free(&shortcuts->from_link);
    rsp_reader_free(&shortcuts->from_relay);
    buffer_free(&shortcuts->to_link);
    json_decref(shortcuts->confirmed);
    json_decref(shortcuts->used);
}
