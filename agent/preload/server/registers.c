/* Preloaded into the server. It keeps the registers that gdb restores after a function call to itself, until the thread
 * next runs. Were it to die before, the thread would go on from the end of that call, and crash. Only the tracer can
 * give them to the kernel, so the worker sends them to us, in the server's own input. */
#include <elf.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "hardware.h"
#include "preload/names.h"

/* From glibc 2.38, the headers would turn the plain name into one that no earlier glibc has. */
unsigned long long parse_digits(const char *text, char **end, int base) __asm__("strtoull");

static uint64_t word_at(const char *hex, size_t offset) {
    char digits[2 * sizeof(uint64_t) + 1] = "";
    memcpy(digits, hex + 2 * offset, sizeof digits - 1);
    return __builtin_bswap64(parse_digits(digits, NULL, 16));
}

/* In gdb's order. */
static void take_registers(struct user_regs_struct *set, const char *hex) {
#if defined(__aarch64__)
    for (size_t i = 0; i < sizeof set->regs / sizeof *set->regs; i++)
        set->regs[i] = word_at(hex, 8 * i);
    set->sp = word_at(hex, sizeof set->regs);
    set->pc = word_at(hex, sizeof set->regs + 8);
    set->pstate = (uint32_t)word_at(hex, sizeof set->regs + 16);
#else
    enum { SYSTEM_CALL = 536 };
    unsigned long long *words[] = {&set->rax, &set->rbx, &set->rcx, &set->rdx, &set->rsi, &set->rdi,
                                   &set->rbp, &set->rsp, &set->r8,  &set->r9,  &set->r10, &set->r11,
                                   &set->r12, &set->r13, &set->r14, &set->r15, &set->rip, &set->eflags};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        *words[i] = word_at(hex, 8 * i);
    set->eflags = (uint32_t)set->eflags;
    set->orig_rax = word_at(hex, SYSTEM_CALL);
#endif
}

static void write_registers(const char *notice, const char *end) {
    const char *hex = memchr(notice, ':', (size_t)(end - notice));
    struct user_regs_struct set;
    struct iovec place = {&set, sizeof set};
    if (!hex || end - ++hex <= GUARD_REGISTERS_TEXT || hex[GUARD_REGISTERS_TEXT] != ';')
        return;
    long thread = (long)parse_digits(notice, NULL, 16);
    if (syscall(SYS_ptrace, (long)PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &place) < 0)
        return;
    take_registers(&set, hex);
    syscall(SYS_ptrace, (long)PTRACE_SETREGSET, thread, (long)NT_PRSTATUS, &place);
}

ssize_t our_read(int fd, void *data, size_t room) __asm__("read");
ssize_t our_read(int fd, void *data, size_t room) {
    ssize_t count = readv(fd, &(struct iovec){data, room}, 1);
    if (fd != STDIN_FILENO || count <= 0)
        return count;
    hardware_switch_off();
    /* Within a packet it would be some program's data. */
    const char *packet = memchr(data, '$', (size_t)count);
    const char *end = packet ? packet : (const char *)data + count;
    size_t length = strlen(GUARD_REGISTERS);
    for (const char *at = data; (at = memmem(at, (size_t)(end - at), GUARD_REGISTERS, length)); at += length)
        if (getenv(GUARD_ATTACH_VARIABLE))
            write_registers(at + length, end);
    return count;
}
