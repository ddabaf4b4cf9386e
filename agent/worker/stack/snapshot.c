#include "snapshot.h"

#include <elf.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"

/* A function that calls no other may keep its data in the 128 bytes below the stack pointer. */
enum { COPIED = 128 * 1024, BELOW = 128, PATIENCE_US = 500 * 1000, LOOK_US = 20 };

static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static ssize_t read_memory(pid_t pid, uint64_t address, void *data, size_t length) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
    return process_vm_readv(pid, &(struct iovec){data, length}, 1, &(struct iovec){(void *)address, length}, 1, 0);
}

static void copy_stack(struct thread_copy *thread) {
    static char data[COPIED];
    thread->stack_start = thread->registers[DWARF_SP] - BELOW;
    ssize_t count = read_memory(thread->id, thread->stack_start, data, sizeof data);
    buffer_add(&thread->stack, data, count > 0 ? (size_t)count : 0);
}

void thread_take_registers(struct thread_copy *thread, const void *registers) {
    struct user_regs_struct r;
    memcpy(&r, registers, sizeof r);
#if defined(__aarch64__)
    memcpy(thread->registers, r.regs, sizeof r.regs);
    thread->registers[DWARF_SP] = r.sp;
    thread->pc = r.pc;
#else
    const uint64_t in_order[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                 r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
    memcpy(thread->registers, in_order, sizeof in_order);
    thread->pc = r.rip;
#endif
    thread->known = KNOWN_ALL;
}

static void copy_stopped(struct thread_copy *thread) {
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGSET, thread->id, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}) < 0)
        return;
    thread_take_registers(thread, &registers);
    copy_stack(thread);
}

/* The file ends with the stack pointer and the pc, unless the thread is running. */
static void copy_blocked(pid_t pid, struct thread_copy *thread) {
    AUTO_FREE char *text = process_file(pid, PATH("task/%d/syscall", thread->id));
    AUTO_STRV struct strv words = strv_of(text, " \n");
    if (words.count < 3 || !(thread->pc = strtoull(words.items[words.count - 1], NULL, 16)))
        return;
    thread->registers[DWARF_SP] = strtoull(words.items[words.count - 2], NULL, 16);
    thread->known = KNOWN_PLACE;
    copy_stack(thread);
}

/* A signal that the thread has stopped for goes on to it. */
static void take_stop(struct snapshot *snapshot, pid_t id, int status) {
    VEC_FOREACH(thread, snapshot->threads)
        if (thread->id == id) {
            thread->awaited = false;
            if (WIFSTOPPED(status))
                copy_stopped(thread);
        }
    if (WIFSTOPPED(status))
        ptrace(PTRACE_DETACH, id, 0L, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
}

/* A tracer cannot let go of a thread that has not stopped, except by ending. So this is a thread of its own. */
static void *trace(void *context) {
    struct snapshot *snapshot = context;
    int64_t start = now_us();
    size_t awaited = 0;
    VEC_FOREACH(thread, snapshot->threads)
        if (!strchr("DZX", thread->state) && ptrace(PTRACE_SEIZE, thread->id, 0L, 0L) == 0)
            awaited += thread->awaited = ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L) == 0;
    for (int status = 0; awaited && now_us() - start < PATIENCE_US;) {
        pid_t id = waitpid(-1, &status, WNOHANG | __WALL);
        if (id <= 0) {
            usleep(LOOK_US);
            continue;
        }
        take_stop(snapshot, id, status);
        snapshot->stopped_us = now_us() - start;
        awaited--;
    }
    return NULL;
}

void snapshot_take(struct snapshot *snapshot) {
    pthread_t tracer;
    uint64_t id = 0;
    FOREACH_IN(name, folder_names(PATH("/proc/%d/task", snapshot->pid))) {
        AUTO_PROCESS struct process thread = {0};
        if (!parse_number(name, INT32_MAX, &id) || !process_read((pid_t)id, &thread))
            continue;
        AUTO_FREE char *wchan = rootfs_value(NULL, PATH("/proc/%s/wchan", name));
        *VEC_ADD(snapshot->threads) = (struct thread_copy){.id = (pid_t)id,
                                                           .own_id = thread.own_pid,
                                                           .state = thread.state,
                                                           .name = process_name(NULL, (pid_t)id),
                                                           .wchan = streq(wchan, "0") ? NULL : TAKE(wchan)};
    }
    if (pthread_create(&tracer, NULL, trace, snapshot) == 0)
        pthread_join(tracer, NULL);
    VEC_FOREACH(thread, snapshot->threads)
        if (!thread->known)
            copy_blocked(snapshot->pid, thread);
}

bool snapshot_read(void *snapshot, uint64_t address, void *data, size_t length) {
    return read_memory(((const struct snapshot *)snapshot)->pid, address, data, length) == (ssize_t)length;
}
