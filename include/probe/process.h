/* Running processes, from /proc. */
#pragma once

#include <stdint.h>

#include "base/strv.h"
#include "probe/account.h"

struct process {
    pid_t parent, tracer, leader;
    pid_t own_pid; /* as it knows itself, which differs in a container */
    char state;
    uint64_t capabilities, ambient, bounding;
    struct identity identity;
    /* It changed its ids or made itself undumpable, so that its own account may not trace it. */
    bool guarded;
    bool memory_is_roots; /* the kernel gives the files of an undumpable process to root */
};
/* False when there is no such process. */
bool process_read(pid_t pid, struct process *process);
void process_free(struct process *process);
#define AUTO_PROCESS CLEANUP(process_free)
/* The text of one of its files in /proc, or null. */
char *process_file(pid_t pid, const char *name);
/* Whether an entry of /proc/PID, such as "root" or "ns/pid", is the same for both. False when it cannot be seen. */
bool process_shares(pid_t one, pid_t other, const char *what);
/* Whether it is in the container whose first process is `init`. */
bool process_is_with(pid_t init, pid_t pid);
bool process_shares_cgroups(pid_t one, pid_t other);
/* Adds its NAME=VALUE strings; none when they cannot be read. */
void process_environment(pid_t pid, struct strv *environment);
/* The value of a variable in such a list, or null. */
const char *environment_get(const struct strv *environment, const char *name);
/* A copy of the variables, with this NAME=VALUE in the place of any other of its name. */
struct strv environment_with(char *const *variables, const char *setting);

/* The process of its service from which systemd awaits signs of life, going by its variables; or 0. */
pid_t process_watched(pid_t pid);

/* The file that it has mapped at an address, by the path that it would use. Null for none, or a deleted one. */
char *process_mapped_file(pid_t pid, uint64_t address);

/* All the files that it has code from, likewise. */
struct strv process_code_files(pid_t pid);

typedef VEC(pid_t) pid_list;
pid_list process_list(const char *rootfs);
/* The kernel's name for it, cut to 15 characters, or null. */
char *process_name(const char *rootfs, pid_t pid);

/* Its arguments; none for a kernel thread. */
struct strv process_command(pid_t pid);
/* Whether a process with these arguments, of which there must be one, runs a program or a script of that name. */
bool process_is_named(pid_t pid, const struct strv *command, const char *name);
/* Going by its name. */
bool is_interpreter(const char *path);

enum { YAMA_UNREADABLE = -1 };
/* Yama's ptrace_scope; 0 on a kernel without Yama. */
int yama_scope(const char *rootfs);
