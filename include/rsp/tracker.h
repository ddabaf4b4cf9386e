/* Follows a conversation between gdb and its server. Plain data, so that it can live in shared memory. */
#pragma once

#include "rsp/packet.h"

/* gdb numbers signals in its own way. */
enum { GDB_SIGINT = 2, GDB_SIGILL = 4, GDB_SIGTRAP = 5, GDB_SIGSEGV = 11, GDB_SIGURG = 16, GDB_SIGSTOP = 17 };
/* As bits, those of a crash: SIGILL, SIGABRT, SIGFPE, SIGBUS, SIGSEGV and SIGSYS. */
enum { GDB_FAULTS = 1 << GDB_SIGILL | 1 << 6 | 1 << 8 | 1 << 10 | 1 << GDB_SIGSEGV | 1 << 12 };

struct tracker {
    bool no_acks, multiprocess, non_stop;
    bool asked_no_acks;
    bool running; /* gdb has resumed the program and waits for its stop */
    bool exited;
    int signal;      /* of the last stop, in gdb's numbering */
    char thread[40]; /* whose registers g and G mean */
    int exit_code;   /* 128 plus the signal, if one ended it */
};

bool rsp_resumes(const struct rsp_item *item);
/* Whether it reports that a thread has stopped, in all-stop mode. */
bool rsp_is_stop(const struct rsp_item *item);
/* The process of the thread last named, or a thread of it; 0 with none. */
int tracker_process(const struct tracker *tracker);
void tracker_from_gdb(struct tracker *tracker, const struct rsp_item *item);
void tracker_from_server(struct tracker *tracker, const struct rsp_item *item);
