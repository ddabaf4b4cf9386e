/* Stands between gdb and the board. It takes out the program's output, keeps the sysroot ahead of gdb, and saves the
 * round trips of repeated symbol rounds. It passes on untouched whatever else it sees. */
#pragma once

#include "libraries.h"
#include "rounds.h"

struct relay {
    bool interactive; /* our terminal's lines may go to the program */
    bool passive;     /* --no-relay */
    struct ends ends;
    struct libraries libraries;
    struct rounds rounds;
    struct buffer output; /* the program's. It goes before all that is queued for gdb */
    bool held;            /* the worker was told to send no more of that */
    bool program_reads;
    char *next_run; /* gdb's request for one, which waits until the board has the new build */
    /* After an exec gdb opens the new program at once, so the stop waits until the sysroot has it. */
    char *exec_path, *exec_stop;
};

/* Deals with all that has come. */
void relay_step(struct relay *relay);
/* Call after writing output. While too much of it waits, the program does too. */
void relay_pace(struct relay *relay);
/* Passes `next_run` on, or refuses it. */
void relay_run_again(struct relay *relay, bool allowed);
/* Passes `exec_stop` on. */
void relay_report_exec(struct relay *relay, bool fetched);
void relay_free(struct relay *relay);
