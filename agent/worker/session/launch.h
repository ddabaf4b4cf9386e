/* The program's own surroundings. The server starts the program through a wrapper, which is this worker again; so the
 * request's arguments, variables and files pass through no shell, and reach the program alone. */
#pragma once

#include "rules/finding.h"
#include "worker/worker.h"

#define LAUNCH_COMMAND "exec"

/* What is really run, as it follows from a request. */
struct launch {
    struct strv tool;    /* what goes before the command */
    struct strv command; /* the program; or an interpreter, its options and the script */
    json_t *variables;   /* values by name */
};

static inline bool launch_is_script(const struct launch *launch) {
    return launch->command.count > 1;
}

/* The folder in which the request's program starts. */
const char *launch_folder(const struct worker *worker);
/* The program's LD_LIBRARY_PATH, or null. */
char *launch_library_path(const struct worker *worker, const struct facts *facts, const struct launch *launch);
/* Adds the finding on whether the program would find a library of that name. */
void launch_judge_library(const struct worker *worker, const struct facts *facts, const struct launch *launch,
                          const char *name, struct findings *findings);
/* What a login, or a process of the container, would have. The server gets it, and the program inherits it. */
void launch_login_environment(const struct worker *worker, const struct facts *facts, const char *tmpdir,
                              struct strv *environment);
/* The variables that lead to the account's desktop, or null when it has none. */
json_t *launch_desktop(const struct worker *worker);

/* What the wrapper does about the standard descriptors. */
struct launch_files {
    const char *paths[3];     /* to open in their place; any may be null */
    bool keeps_redirections;  /* those that were typed with gdb's `run` */
    bool stops_first;         /* until its descendants are followed */
    bool joins_session_group; /* the process group that has the terminal, and gets the host's signals */
};

/* Writes the file that launch_exec() reads. The desktop may be null. Returns 0 or a negative errno. */
int launch_describe(const struct worker *worker, const struct facts *facts, const struct launch *launch,
                    json_t *desktop, const struct launch_files *files, const char *path);
/* The wrapper. It returns only on failure. */
int launch_exec(const char *description, char **argv);
