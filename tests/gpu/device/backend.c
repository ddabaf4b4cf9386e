#include "backend.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/io.h"
#include "fields.h"
#include "requests.h"

enum { MODULE_LOADED = 1, KERNEL_READY = 2, CONTEXT_CREATED = 7, ATTACH_COMPLETE = 10, DETACH_COMPLETE = 11 };
enum { DEVICES_SUSPENDED = 14 };
enum { FIFO_PATIENCE_MS = 10000 };

static int open_fifo(const char *folder, const char *name, int flags) {
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    if (flags == O_RDONLY)
        mkfifo(path, 0660);
    return open(path, flags | O_NONBLOCK | O_CLOEXEC);
}

/* The debugger makes two of them. It tries to initialise at each stop, until it finds the third. */
static bool connect_to_server(struct backend *backend, const char *folder) {
    int64_t deadline = now_ms() + FIFO_PATIENCE_MS;
    backend->replies = open_fifo(folder, "pipe.999.1000", O_WRONLY);
    struct pollfd gone = {.fd = backend->replies};
    /* This one is made by another of its threads, which may not have run yet. */
    do {
        backend->wakeups = open_fifo(folder, "pipe.1001.1002", O_WRONLY);
    } while (backend->wakeups < 0 && backend->replies >= 0 && now_ms() < deadline && poll(&gone, 1, 1) == 0);
    if (backend->wakeups >= 0 && backend->replies >= 0)
        backend->requests = open_fifo(folder, "pipe.1000.999", O_RDONLY);
    return backend->requests >= 0;
}

static void send_wakeup(const struct backend *backend, bool last, bool repeated) {
    uint32_t wakeup[] = {backend->thread, last, repeated};
    write_all(backend->wakeups, wakeup, sizeof wakeup);
}

void backend_wake(const struct backend *backend, bool repeated) {
    send_wakeup(backend, false, repeated);
}

void backend_disconnect(struct backend *backend) {
    /* The debugger joins the thread that waits for these. */
    send_wakeup(backend, true, false);
    closep(&backend->requests);
    closep(&backend->replies);
    closep(&backend->wakeups);
    buffer_clear(&backend->in);
    backend->device->passes_breakpoints = false;
}

/* Takes the fields, which may be null. */
static void announce(struct backend *backend, uint32_t kind, struct buffer *fields) {
    AUTO_BUFFER struct buffer event = fields ? *fields : (struct buffer){0};
    if (backend->debugger == DEBUGGER_ABSENT || backend->debugger == DEBUGGER_ARRIVING)
        return;
    put32(&backend->events, kind);
    buffer_add(&backend->events, event.data, event.length);
    put_zeros(&backend->events, EVENT_BYTES - sizeof kind - event.length);
    if (!backend->unacknowledged)
        backend_wake(backend, false);
    backend->unacknowledged = true;
}

void backend_announce_context(struct backend *backend) {
    struct buffer fields = {0};
    backend->has_context = true;
    put32(&fields, 0);
    put32(&fields, backend->thread);
    put64(&fields, CONTEXT_ID);
    announce(backend, CONTEXT_CREATED, &fields);
}

void backend_announce_module(struct backend *backend, uint64_t id) {
    struct buffer fields = {0};
    put32(&fields, 0);
    put64(&fields, CONTEXT_ID);
    put64(&fields, id);
    put64(&fields, device_module(backend->device, id)->image.length);
    put64(&fields, id); /* the image's handle; gdb asks by the module's id whatever this is */
    announce(backend, MODULE_LOADED, &fields);
}

void backend_announce_launch(struct backend *backend) {
    struct buffer fields = {0};
    if (!backend->announces_launches)
        return;
    put32(&fields, 0);
    put32(&fields, backend->device->grid.thread);
    put64(&fields, backend->device->grid.id);
    put_grid(&fields, &backend->device->grid);
    announce(backend, KERNEL_READY, &fields);
}

/* Up to 12.9 a wake-up is enough, and gdb finds the warps by itself. */
void backend_announce_stop(struct backend *backend) {
    struct buffer fields = {0};
    if (!(backend->wishes & CAPABILITY_SUSPEND_EVENTS)) {
        backend_wake(backend, false);
        return;
    }
    put64(&fields, !device_has_faulted(backend->device));
    put64(&fields, device_has_faulted(backend->device));
    announce(backend, DEVICES_SUSPENDED, &fields);
}

static void welcome(struct backend *backend, const struct signal *signal) {
    backend_disconnect(backend);
    if (!connect_to_server(backend, signal->folder))
        return;
    backend->debugger = signal->kind == SIGNAL_START ? DEBUGGER_PRESENT : DEBUGGER_ARRIVING;
    backend->refusal = signal->refusal;
    backend->thread = signal->thread;
    backend->initialized = backend->announces_launches = false;
    buffer_clear(&backend->events);
}

static void complete_attach(struct backend *backend) {
    backend->debugger = DEBUGGER_PRESENT;
    if (backend->has_context)
        backend_announce_context(backend);
    for (uint64_t id = 1; device_module(backend->device, id); id++)
        backend_announce_module(backend, id);
    announce(backend, ATTACH_COMPLETE, NULL);
}

void backend_take_signal(struct backend *backend, const struct signal *signal) {
    backend->wishes = signal->wishes;
    if (signal->kind == SIGNAL_START || signal->kind == SIGNAL_ATTACH) {
        welcome(backend, signal);
    } else if (signal->kind == SIGNAL_DETACH && backend->debugger != DEBUGGER_ABSENT) {
        backend->debugger = signal->needs_cleanup ? DEBUGGER_LEAVING : DEBUGGER_ABSENT;
    } else if (backend->debugger == DEBUGGER_ARRIVING && backend->initialized) {
        complete_attach(backend);
    } else if (backend->debugger == DEBUGGER_CLEANING && !backend->device->suspended && !backend->unacknowledged) {
        announce(backend, DETACH_COMPLETE, NULL);
        backend->debugger = DEBUGGER_ABSENT;
        backend->unacknowledged = false;
    }
}

void backend_serve(struct backend *backend) {
    uint64_t size = 0;
    if (buffer_read(&backend->in, backend->requests) == 0)
        backend_disconnect(backend);
    /* A size counts itself. */
    while (backend->in.length >= sizeof size && memcpy(&size, backend->in.data, sizeof size) &&
           backend->in.length >= size) {
        AUTO_BUFFER struct buffer request = {0};
        AUTO_BUFFER struct buffer outputs = {0};
        AUTO_BUFFER struct buffer reply = {0};
        buffer_add(&request, backend->in.data + sizeof size, size - sizeof size);
        buffer_drop(&backend->in, size);
        take32(&request); /* the major version */
        uint32_t number = take32(&request);
        uint32_t result = request_answer(backend, number, &request, &outputs);
        put64(&reply, sizeof size + sizeof result + outputs.length);
        put32(&reply, result);
        buffer_add(&reply, outputs.data, outputs.length);
        write_all(backend->replies, reply.data, reply.length);
        if (number == REQUEST_FINALIZE)
            backend_disconnect(backend);
    }
}
