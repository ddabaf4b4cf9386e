#include "rsp/registers.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/text.h"

/* Offsets in bytes. */
#if defined(__aarch64__)
enum { LINK = 30 * 8, STACK = 31 * 8, PC = 32 * 8, SYSTEM_CALL = -1 };
#else
enum { LINK = -1, STACK = 7 * 8, PC = 16 * 8, SYSTEM_CALL = 536 };
#endif
/* More than a function may use below its stack pointer. */
enum { STACK_GAP = 256 };

static bool has(const char *registers, int offset) {
    return offset >= 0 && strlen(registers) >= 2 * (offset + sizeof(uint64_t));
}

static uint64_t get(const char *registers, int offset) {
    AUTO_FREE char *hex = has(registers, offset) ? xstrndup(registers + 2 * offset, 2 * sizeof(uint64_t)) : NULL;
    return hex ? __builtin_bswap64(strtoull(hex, NULL, 16)) : 0;
}

static void set(char *registers, int offset, uint64_t value) {
    AUTO_FREE char *hex = hex_encode(&value, sizeof value);
    if (has(registers, offset))
        memcpy(registers + 2 * offset, hex, 2 * sizeof value);
}

uint64_t registers_pc(const char *registers) {
    return get(registers, PC);
}

uint64_t registers_stack(const char *registers) {
    return get(registers, STACK);
}

uint64_t registers_return_address(const char *registers) {
    return get(registers, LINK);
}

uint64_t registers_prepare_call(char *registers, uint64_t function, uint64_t returns_to) {
    uint64_t stack = ((registers_stack(registers) - STACK_GAP) & ~UINT64_C(15)) - (LINK < 0 ? sizeof returns_to : 0);
    set(registers, STACK, stack);
    set(registers, PC, function);
    set(registers, LINK, returns_to);
    /* Else the kernel would move the new pc back, to restart the system call that the thread was in. */
    set(registers, SYSTEM_CALL, UINT64_MAX);
    return LINK < 0 ? stack : 0;
}

void registers_skip_call(char *registers, uint64_t returns_to) {
    set(registers, PC, LINK < 0 ? returns_to : get(registers, LINK));
    set(registers, STACK, registers_stack(registers) + (LINK < 0 ? sizeof returns_to : 0));
}

#if defined(__aarch64__)
/* This kernel has moved the pc back to the system call before the stop. It goes on from the note if the pc is still
 * where the call's own sleep had it, and so does a thread that was restarted that way before. */
void registers_end_sleep(char *registers, const char *now, uint32_t instruction) {
    enum { RESULT = 0, NUMBER = 8 * 8 };
    const uint32_t system_call = 0xd4000001;
    uint64_t number = get(registers, NUMBER);
    bool sleeps = number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_futex;
    if (instruction != system_call ||
        (number != SYS_restart_syscall && !(sleeps && registers_pc(registers) == registers_pc(now))))
        return;
    set(registers, RESULT, (uint64_t)-EINTR);
    set(registers, PC, registers_pc(registers) + sizeof instruction);
}
#else
void registers_end_sleep(char *registers, UNUSED const char *now, UNUSED uint32_t instruction) {
    enum { RESULT = 0, RESTART_BY_NOTE = -516 };
    if (has(registers, SYSTEM_CALL) && get(registers, SYSTEM_CALL) != UINT64_MAX &&
        (int64_t)get(registers, RESULT) == RESTART_BY_NOTE)
        set(registers, RESULT, (uint64_t)-EINTR);
}
#endif
