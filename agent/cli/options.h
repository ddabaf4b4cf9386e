/* The command line's options. Each command names those that it takes. */
#pragma once

#include "base/strv.h"

struct options {
    struct strv operands;
    const char *user, *tree, *config, *state_dir;
    const char *board, *name, *from;
    const char *gdb, *cwd, *input, *privilege, *toolkit, *directory;
    struct strv gdb_args, ssh_args, env, send;
    bool help, json, verbose, prove, dry_run, yes, allow_root;
    bool remote, force, display, software_preemption, break_on_launch, no_relay;
};

/* argv[0] is the command, and `allowed` its options' names between spaces. Returns 0, or -1 after saying why. */
int options_parse(struct options *options, int argc, char **argv, const char *allowed);
/* The reverse, for the allowed options that are set. */
void options_write(const struct options *options, const char *allowed, struct strv *words);
void options_free(struct options *options);
/* Prints a line for each allowed option. */
void options_describe(const char *allowed);
