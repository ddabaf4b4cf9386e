#include "backend.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

enum { MAX_DEVICES = 64, MAX_EVENTS = 100000, MAX_ANSWER = 1 << 20, FIFO_ANSWER_MS = 2000 };
enum { LAUNCHES_DEFERRED = 1, SYNCHRONOUS_QUEUE = 0, EVENT_NONE = 0, EVENT_DETACH_COMPLETE = 11 };

void backend_hold(struct backend_fifos *fifos, pid_t server) {
    AUTO_FREE char *folder = xformat("/proc/%d/fd", server);
    FOREACH_IN(path, folder_paths(folder)) {
        AUTO_FREE char *target = path_of_symlink(path);
        const char *ends = target ? after_prefix(basename(target), "pipe.") : NULL;
        int *slot = after_prefix(ends, "1000.999")    ? &fifos->requests
                    : after_prefix(ends, "999.1000")  ? &fifos->answers
                    : after_prefix(ends, "1001.1002") ? &fifos->wakeups
                                                      : NULL;
        if (slot && *slot < 0)
            *slot = open(path, (slot == &fifos->requests ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_CLOEXEC);
    }
}

void backend_let_go(struct backend_fifos *fifos) {
    closep(&fifos->requests);
    closep(&fifos->answers);
    closep(&fifos->wakeups);
}

/* There each message has its size in front, which counts itself. */
static bool ask_directly(const struct backend_fifos *fifos, const struct cuda_request *request,
                         struct cuda_answer *answer) {
    AUTO_BUFFER struct buffer message = {0};
    int64_t deadline = now_ms() + FIFO_ANSWER_MS;
    uint64_t size = sizeof size + cuda_request_size(request);
    /* This is the rest of what the server had asked. */
    while (buffer_read(&message, fifos->answers) > 0 && now_ms() < deadline)
        buffer_clear(&message);
    buffer_add(&message, &size, sizeof size);
    buffer_add(&message, request, cuda_request_size(request));
    if (write(fifos->requests, message.data, message.length) < 0 ||
        read_exactly(fifos->answers, &size, sizeof size, deadline) < 0 || size - sizeof size > MAX_ANSWER)
        return false;
    AUTO_FREE char *bytes = xzalloc(size);
    bool whole = read_exactly(fifos->answers, bytes, size - sizeof size, deadline) == 0;
    memcpy(answer, bytes, sizeof *answer);
    return whole;
}

static bool ask(struct backend *backend, struct cuda_request request, struct cuda_answer *answer) {
    struct buffer packet = {0};
    request.major = backend->talk->ledger->major;
    if (now_ms() >= backend->talk->deadline)
        return false;
    if (backend->fifos)
        return ask_directly(backend->fifos, &request, answer) && answer->result == 0;
    cuda_add_request(&packet, &request);
    return talk_send(backend->talk, &packet) && cuda_read_answer(&backend->talk->answer, answer) && answer->result == 0;
}

bool backend_tell(struct backend *backend, enum cuda_number number, uint32_t first) {
    struct cuda_answer answer;
    return ask(backend, (struct cuda_request){.number = number, .first = first}, &answer);
}

static void tell_each_device(struct backend *backend, enum cuda_number number) {
    struct cuda_answer count;
    if (ask(backend, (struct cuda_request){.number = CUDA_COUNT_DEVICES}, &count))
        for (uint32_t device = 0; device < count.first && device < MAX_DEVICES; device++)
            backend_tell(backend, number, device);
}

void backend_disarm(struct backend *backend) {
    struct cuda_answer answer;
    tell_each_device(backend, CUDA_SUSPEND);
    backend_tell(backend, CUDA_SET_LAUNCH_MODE, LAUNCHES_DEFERRED);
    LEDGER_FOREACH(each, backend->talk->ledger)
        if (each->type == BREAKPOINT_DEVICE && !each->lifted)
            ask(backend,
                (struct cuda_request){.number = CUDA_UNSET_BREAKPOINT, .first = each->kind, .address = each->address},
                &answer);
}

void backend_release(struct backend *backend) {
    struct cuda_request next = {.number = CUDA_NEXT_EVENT, .first = SYNCHRONOUS_QUEUE};
    struct cuda_answer event;
    for (int i = 0; i < MAX_EVENTS && ask(backend, next, &event) && event.first != EVENT_NONE; i++)
        backend->detached |= event.first == EVENT_DETACH_COMPLETE;
    backend_tell(backend, CUDA_ACKNOWLEDGE, 0);
    tell_each_device(backend, CUDA_RESUME);
}
