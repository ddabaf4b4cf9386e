/* The registers and stack of each thread of a process. A thread is stopped only for as long as copying them takes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/memory.h"

/* By DWARF's numbers. */
#if defined(__aarch64__)
enum { DWARF_REGISTERS = 32, DWARF_SP = 31 };
#else
enum { DWARF_REGISTERS = 17, DWARF_SP = 7 };
#endif

struct thread_copy {
    pid_t id, own_id; /* the second is what a container calls it */
    char state, *name, *wchan;
    /* Of a thread that cannot be stopped, the kernel still tells the pc and the stack pointer. */
    enum { KNOWN_NOTHING, KNOWN_PLACE, KNOWN_ALL } known;
    bool awaited;
    uint64_t pc, registers[DWARF_REGISTERS];
    uint64_t stack_start;
    struct buffer stack;
};

struct snapshot {
    pid_t pid;
    VEC(struct thread_copy) threads;
    int64_t stopped_us; /* from the first thread's stop until the last one ran again */
};

void snapshot_take(struct snapshot *snapshot);
/* From the process as it is now. */
bool snapshot_read(void *snapshot, uint64_t address, void *data, size_t length);
/* They are as in the kernel's struct user_regs_struct. */
void thread_take_registers(struct thread_copy *thread, const void *registers);
