#include "hardware.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

/* What the server last wrote to one set of a thread's debug registers. */
struct setting {
    pid_t thread;
    long set;
    bool off;
    size_t size;
    uint64_t words[1 + 2 * 16];
};

static struct setting *settings;
static size_t count;

#if defined(__aarch64__)
static bool is_debug_set(long request, long address) {
    return (request == PTRACE_GETREGSET || request == PTRACE_SETREGSET) &&
           (address == NT_ARM_HW_BREAK || address == NT_ARM_HW_WATCH);
}

static bool take(struct setting *setting, long request, long data) {
    const struct iovec *place = NULL;
    memcpy(&place, &data, sizeof data);
    if (request != PTRACE_SETREGSET || place->iov_len > sizeof setting->words)
        return false;
    memcpy(setting->words, place->iov_base, setting->size = place->iov_len);
    return true;
}

static bool apply(struct setting setting) {
    return syscall(SYS_ptrace, (long)PTRACE_SETREGSET, (long)setting.thread, setting.set,
                   &(struct iovec){setting.words, setting.size}) == 0;
}
#else
#define CONTROL ((long)offsetof(struct user, u_debugreg[7]))

static bool is_debug_set(long request, long address) {
    return (request == PTRACE_PEEKUSER || request == PTRACE_POKEUSER) && address == CONTROL;
}

static bool take(struct setting *setting, long request, long data) {
    setting->words[0] = (uint64_t)data;
    return request == PTRACE_POKEUSER;
}

static bool apply(struct setting setting) {
    return syscall(SYS_ptrace, (long)PTRACE_POKEUSER, (long)setting.thread, CONTROL, setting.words[0]) == 0;
}
#endif

void hardware_forget(pid_t thread) {
    for (size_t i = count; i-- > 0;)
        if (settings[i].thread == thread)
            settings[i] = settings[--count];
}

void hardware_note(long request, pid_t thread, long address, long data) {
    bool resumes = request == PTRACE_CONT || request == PTRACE_SINGLESTEP || request == PTRACE_SYSCALL;
    struct setting *known = NULL;
    if (request == PTRACE_DETACH)
        hardware_forget(thread);
    if (!resumes && !is_debug_set(request, address))
        return;
    for (size_t i = 0; i < count; i++) {
        struct setting *each = &settings[i];
        if (each->thread == thread && each->off)
            each->off = !apply(*each);
        known = each->thread == thread && each->set == address ? each : known;
    }
    struct setting fresh = {.thread = thread, .set = address};
    if (resumes || !take(&fresh, request, data))
        return;
    struct setting *more = known ? NULL : realloc(settings, (count + 1) * sizeof *settings);
    if (more)
        (settings = more)[count++] = fresh;
    else if (known)
        *known = fresh;
}

/* The kernel refuses this for a thread that runs. */
void hardware_switch_off(void) {
    for (size_t i = 0; i < count; i++) {
        struct setting *each = &settings[i];
        if (!each->off)
            each->off = apply((struct setting){.thread = each->thread, .set = each->set, .size = each->size});
    }
}
