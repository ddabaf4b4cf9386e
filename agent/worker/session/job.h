/* A session's job, and what a kind of session must provide. Each step of the way in returns true to go on. One that
 * stops has said why. */
#pragma once

#include "base/scratch.h"
#include "launch.h"
#include "link.h"
#include "probe/program.h"
#include "rules/finding.h"
#include "worker/attach/watchdog.h"
#include "worker/start/tracee.h"
#include "worker/trees/store.h"

struct session_job {
    struct worker *worker;
    const struct job_description *asked;
    const struct session_kind *kind;
    struct run_hold hold;

    /* What the admission has found. */
    struct facts *facts;
    struct program_facts program;
    struct findings findings;
    char *program_path, *folder;
    struct launch launch;

    /* The same of an attach's process. */
    pid_t target; /* 0 for a launch */
    struct process process;
    struct watchdog watchdog;
    char *why_cpu_only; /* if that was not asked for */

    /* For a target that a launcher or systemd has started for us. */
    struct held held;
    pid_t launcher;
    struct strv relaxed; /* the settings that its service got for the debugger's sake */

    struct scratch scratch;
    char *alias;       /* the program, by a name that is safe in a shell */
    char *launch_file; /* what the wrapper reads */

    /* A kind adds to the loop those of the two parts that it uses. */
    struct loop loop;
    struct server_link link;
    struct stdio stdio;
    char *server;                  /* the path of cuda-gdbserver */
    struct scratch server_scratch; /* for an attach, in which the server cannot reach a hidden folder */
};

/* In the order in which they are called. A kind is a file of kinds/, and a row of SESSION_KINDS. */
struct session_kind {
    /* Whether a failure of this check is a reason to refuse. */
    bool (*needs)(const struct session_job *job, const struct finding *finding);
    /* All that can fail before the client has its answer. */
    bool (*prepare)(struct session_job *job);
    /* Once the client has connected. Nothing is stopped or run until there is someone to see it. */
    void (*start)(struct session_job *job);
    /* Ends what it has launched, with a signal and a grace. True if that cut a program short. */
    bool (*stop)(struct session_job *job);
    /* With no process left: adds to what the agent is told, and says the last word on the stream. May be null. */
    void (*conclude)(struct session_job *job, json_t *end, bool cut_short);
    /* Also after a refusal. May be null. */
    void (*release)(struct session_job *job);
};
