/* The command line's options. Each command names those that it takes. */
#pragma once

#include "base/strv.h"

struct options {
    struct strv operands;
    const char *allowed; /* the names of those that the command takes */
    const char *user, *rootfs, *config, *state_dir;
    const char *board, *container, *name, *from, *label;
    const char *gdb, *cwd, *input, *privilege, *toolkit, *directory, *setup, *tool, *child, *unit;
    struct strv gdb_args; /* with -ex, -x and --batch, in the order given */
    struct strv ssh_args, env, send, exclude, sources, symbols, fetch, tool_args;
    bool help, json, verbose, prove, dry_run, yes, allow_root;
    bool remote, force, display, software_preemption, break_on_launch, no_relay;
    bool on_board, on_host, batch, has_gdb_arg, add, attach, catch, detach, all, cpu_only;
    bool no_crashes, no_display, no_software_preemption, no_break_on_launch;

    size_t named_operands; /* those before any -- */
    struct strv typed;     /* the options of a launch, before the project's were added */
    char *here, *project;  /* the current folder and the project's; null for a command that has none */
    struct strv project_send, kept;
    bool project_is_marked; /* it is more than the current folder */
    bool project_names_files;
    bool display_if_any; /* the project's file wants one, but the program is not that file's */
};

/* argv[0] is the command, and `allowed` its options' names between spaces. Returns 0, or -1 after saying why. */
int options_parse(struct options *options, int argc, char **argv, const char *allowed);
/* Whether something else than the debugger starts the program. */
static inline bool options_hold_program(const struct options *options) {
    return options->child || options->unit;
}
bool options_allow(const char *allowed, const char *name);
/* Sets a flag, or a value that was not given. */
void options_default(struct options *options, const char *name, const char *value);
/* The reverse, for the allowed options that are set. */
void options_write(const struct options *options, const char *allowed, struct strv *words);
void options_free(struct options *options);
/* Prints a line for each allowed option. */
void options_describe(const char *allowed);
