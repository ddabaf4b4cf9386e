/* The registers of a 64-bit thread on this processor, in the hex of a g or G packet. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__aarch64__)
#define TRAP_CODE "\x00\x00\x20\xd4"
#else
#define TRAP_CODE "\xcc"
#endif
/* A trap's size, which is a Z packet's kind. */
enum { TRAP_KIND = sizeof TRAP_CODE - 1 };

/* 0 when the text is too short. */
uint64_t registers_pc(const char *registers);
uint64_t registers_stack(const char *registers);
/* Where a function that starts now will return to; 0 on a processor that has that on the stack. */
uint64_t registers_return_address(const char *registers);
/* Changes them to those of a call with no arguments. If the return address belongs on the stack, returns where. */
uint64_t registers_prepare_call(char *registers, uint64_t function, uint64_t returns_to);
/* For those of a thread whose call was abandoned: a sleep that it was in ends with EINTR. The kernel has one note of
 * how long a thread has yet to sleep, and the call may have put its own there. `now` are those in the call, and the
 * instruction is the one at the pc of the others. */
void registers_end_sleep(char *registers, const char *now, uint32_t instruction);
/* Changes those of a function that is about to start, to those after its return. `returns_to` is from the stack, where
 * it is there. */
void registers_skip_call(char *registers, uint64_t returns_to);
