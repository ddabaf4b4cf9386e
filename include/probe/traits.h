/* What differs between debuggers. It all comes from what a debugger, or its server, says of itself. */
#pragma once

#include "base/version.h"

struct gdb_traits {
    struct version release;   /* of CUDA; unknown for GNU's */
    struct version gdb;       /* the one that it is built on; an unknown one counts as the oldest */
    bool arm64, x86_64;       /* the processors that it can debug */
    bool starti;              /* without it, gdb also hangs in `run` unless it has seen the program stop once */
    bool unix_sockets;        /* as the place of a server */
    bool pipe;                /* it has that command */
    bool compares_programs;   /* it has `set exec-file-mismatch` */
    bool software_preemption; /* it has `set cuda software_preemption` */
};

/* With these arguments, a gdb prints its banner and the processors that it knows. */
#define TRAITS_QUESTIONS \
    "-nx", "-batch", "-ex", "show version", "-ex", "complete set architecture aarch64", "-ex", \
        "complete set architecture i386:x86-64"

/* Takes a gdb's answer to those, or a server's banner, which tells of the gdb that was built with it. */
struct gdb_traits traits_read(const char *answer);
/* For a debugger of which only these are known. */
struct gdb_traits traits_of(struct version release, struct version gdb);
/* Takes a name of machine_name(). True for any other, and for null. */
bool traits_know(const struct gdb_traits *traits, const char *architecture);

/* While cuda-gdb attaches through a server, it polls, and prints this each time. */
#define ATTACH_NOISE "warning: Invalid remote reply: timeout"
/* A gdb command that does the same, and leaves out the lines that fit a shell's pattern, where the debugger can. It is
 * not for the machine interface. */
char *traits_without_lines(const struct gdb_traits *traits, const char *command, const char *pattern);
