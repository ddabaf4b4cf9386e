/* simulated-gpu: one program's device. It lives until both the program and its debugger have gone, and keeps its
 * state in /run/simulated-gpu/PID, where that folder exists. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "backend.h"
#include "base/io.h"

enum { REPEAT_WAKEUP_MS = 200 };

struct program {
    pid_t pid;
    int calls, signals;
    struct buffer in, out;
    bool flags_set;
    struct buffer held; /* an answer that waits for the debugger */
};

static int copy(struct device *device, const struct call *call, const char *data, struct buffer *answer) {
    size_t size = call->kind == CALL_WRITE ? call->length : call->size;
    char *memory = device_memory(device, MEMORY_GLOBAL, call->handle, size);
    if (memory && call->kind == CALL_WRITE)
        memcpy(memory, data, size);
    else if (memory)
        buffer_add(answer, memory, size);
    return memory ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static int perform(struct backend *backend, struct call *call, const char *data, struct buffer *answer) {
    struct device *device = backend->device;
    struct parameters parameters = {0};
    backend->thread = call->thread;
    switch (call->kind) {
    case CALL_CONTEXT:
        backend_announce_context(backend);
        return CUDA_SUCCESS;
    case CALL_LOAD:
        call->handle = device_load(device, data, call->length);
        backend_announce_module(backend, call->handle);
        return CUDA_SUCCESS;
    case CALL_FUNCTION:
        call->handle = module_find_kernel(device_module(device, call->handle), data, &parameters);
        buffer_add(answer, &parameters, sizeof parameters);
        return call->handle ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
    case CALL_LAUNCH:
        device_launch(device, call, data);
        backend_announce_launch(backend);
        return CUDA_SUCCESS;
    case CALL_ALLOCATE:
        call->handle = device_allocate(device, call->size);
        return call->handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    case CALL_SYNCHRONIZE:
        return CUDA_SUCCESS;
    default:
        return copy(device, call, data, answer);
    }
}

/* Takes the program's call if it is whole, and the grid before it has ended. A fault is the debugger's to deal with. */
static void take_call(struct program *program, struct backend *backend) {
    struct call call;
    AUTO_BUFFER struct buffer answer = {0};
    bool failed = device_has_faulted(backend->device) && backend->debugger == DEBUGGER_ABSENT;
    if (program->in.length < sizeof call || (!failed && device_is_busy(backend->device)))
        return;
    memcpy(&call, program->in.data, sizeof call);
    if (program->in.length < sizeof call + call.length)
        return;
    call.result =
        failed ? CUDA_ERROR_ILLEGAL_ADDRESS : perform(backend, &call, program->in.data + sizeof call, &answer);
    buffer_clear(&program->in);
    call.length = answer.length;
    buffer_add(&program->held, &call, sizeof call);
    buffer_add(&program->held, answer.data, answer.length);
}

static void advance(struct program *program, struct backend *backend) {
    if (!backend->unacknowledged && device_run(backend->device))
        backend_announce_stop(backend);
    take_call(program, backend);
    if (!backend->unacknowledged) {
        buffer_add(&program->out, program->held.data, program->held.length);
        buffer_clear(&program->held);
    }
    buffer_send(&program->out, program->calls);
}

static void take_signals(struct program *program, struct backend *backend) {
    struct signal signal;
    ssize_t count = 0;
    while ((count = read(program->signals, &signal, sizeof signal)) > 0) {
        program->flags_set = signal.flags_set;
        backend_take_signal(backend, &signal);
    }
    if (count == 0)
        closep(&program->signals);
}

static void report(const struct program *program, const struct backend *backend, char **last) {
    const struct device *device = backend->device;
    AUTO_FREE char *text =
        xformat("{\"kernels\": %lu, \"steps\": %lu, \"breakpoints\": %zu, \"suspended\": %s, \"debug_mode\": %s}\n",
                device->finished, device->steps, device->breakpoints.count, device->suspended ? "true" : "false",
                program->flags_set || backend->debugger != DEBUGGER_ABSENT ? "true" : "false");
    if (*last && strcmp(*last, text) == 0)
        return;
    AUTO_FREE char *path = xformat("/run/simulated-gpu/%d", program->pid);
    AUTO_FREE char *draft = xformat("%s.new", path);
    AUTO_FILE FILE *file = fopen(draft, "we");
    if (file && fputs(text, file) >= 0 && fflush(file) == 0)
        rename(draft, path);
    replace(last, TAKE(text));
}

int main(void) {
    static struct device device;
    struct backend backend = {.device = &device, .requests = -1, .replies = -1, .wakeups = -1};
    struct program program = {.pid = getppid(), .calls = CALLS_FD, .signals = SIGNALS_FD};
    char *reported = NULL;
    /* Ctrl-C goes to the program's whole process group. */
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (int64_t repeat = 0; program.calls >= 0 || backend.requests >= 0;) {
        struct pollfd fds[] = {{program.signals, POLLIN, 0},
                               {program.calls, (short)(POLLIN | (program.out.length ? POLLOUT : 0)), 0},
                               {backend.requests, POLLIN, 0}};
        poll(fds, COUNT(fds), REPEAT_WAKEUP_MS);
        if (fds[1].revents & ~POLLOUT && buffer_read(&program.in, program.calls) <= 0)
            closep(&program.calls);
        /* Whatever the program signalled before that call, or before it was stopped, comes first. */
        take_signals(&program, &backend);
        if (fds[2].revents && backend.requests >= 0)
            backend_serve(&backend);
        advance(&program, &backend);
        report(&program, &backend, &reported);
        if (now_ms() >= repeat && (backend.events.length || device.suspended)) {
            backend_wake(&backend, true);
            repeat = now_ms() + REPEAT_WAKEUP_MS;
        }
    }
    return 0;
}
