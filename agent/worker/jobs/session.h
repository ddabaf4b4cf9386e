/* A session's job, which debug.c leads from the request to the end. Each step of the way in returns true to go on. One
 * that stops has said why. */
#pragma once

#include "base/scratch.h"
#include "probe/process.h"
#include "probe/program.h"
#include "rules/finding.h"
#include "wire/schema.h"
#include "worker/stream.h"
#include "worker/target/watchdog.h"
#include "worker/trees/store.h"

struct session_job {
    struct worker *worker;
    enum debugger debugger;
    const struct tool *tool; /* may be null */
    pid_t target;            /* 0 for a launch */
    struct process process;
    struct watchdog watchdog;
    char *why_cpu_only; /* if that was not asked for */
    struct run_hold hold;
    struct facts *facts;
    struct program_facts program;
    struct findings findings;
    char *program_path, *folder, *server;
    struct scratch scratch;
    struct scratch server_scratch; /* for an attach, in which the server may be another account */
    char *description;             /* the file that the wrapper reads */
    char *alias;                   /* the program, by a name that is safe in a shell */
    char *gdb;                     /* the board's own */
    char *report;                  /* the file that a tool or the catcher is to write, in a folder of its own */
    int report_lock;               /* on that folder */
    struct stream stream;
    struct stdio stdio;
};

/* admission.c: gathers the facts, and judges the request by them. */
bool session_examine(struct session_job *job);
bool session_admit(struct session_job *job);

/* attach.c: the same for a running process, with its findings in place for the second. That may settle for CPU code. */
bool attach_examine(struct session_job *job);
bool attach_admit(struct session_job *job);
/* Whether a check matters even to a session of CPU code alone. */
bool attach_needs(const struct finding *finding);

/* server.c */
bool server_launch(struct session_job *job);
/* Returns 0 or a negative errno. */
int server_prepare_attach(struct session_job *job);
void server_attach(struct session_job *job);

/* board_gdb.c: starts the board's own debugger, which then waits at the desk. */
bool board_gdb_start(struct session_job *job);
bool board_gdb_find(struct session_job *job);
/* Adds the variables by which it gets the host's sources. */
void board_gdb_environment(const struct session_job *job, struct strv *environment);

/* exec.c: a program with no debugger. */
bool exec_prepare(struct session_job *job);
void exec_start(struct session_job *job);
/* Lets go of the report's folder, and removes it if there is no report. */
void exec_release_report(struct session_job *job);
/* Adds what there is to say about its end. */
void exec_describe_end(struct session_job *job, json_t *outcome);
