/* What is done to a process that we trace. */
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

/* At the stop that follows its exec(): holds it in that way, and lets it go for our descendants to attach to. False for
 * a 32-bit process. */
bool tracee_hold(pid_t pid, struct held *held);
/* Once a debugger has stopped it, puts the instruction back. */
bool held_release(struct held *held);

/* The same for a new child, which another tracer has stopped and is about to let go. */
bool tracee_hold_child(pid_t pid, struct held *held);
/* At any stop: lets our descendants attach to its process in spite of Yama. */
void tracee_admit_descendants(pid_t thread);
/* Lets it go on from a stop as if it were not traced. */
void tracee_pass(pid_t pid, int status);
