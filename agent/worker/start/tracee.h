/* What is done to a process that we trace, at the stop that follows its exec(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A process that runs its first instruction over and over, because that has been replaced by a jump to itself. Unlike a
 * stop, this leaves no signal for its parent or a debugger to see. */
struct held {
    pid_t pid;
    int memory;
    uint64_t address;
    char code[4];
};

/* Holds it in that way, and lets it go for our descendants to attach to. False for a 32-bit process. */
bool tracee_hold(pid_t pid, struct held *held);
/* Once a debugger has stopped it, puts the instruction back. */
bool held_release(struct held *held);

/* The kernel withholds the rights of a setuid program from a traced process. If this is one, it is let go to start the
 * program once more. False for any other. */
bool tracee_let_gain_rights(pid_t pid);
