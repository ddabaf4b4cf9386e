/* The program's own surroundings. The server starts the program through a wrapper, which is this worker again; so the
 * request's arguments, variables and files pass through no shell, and reach the program alone. */
#pragma once

#include "worker/worker.h"

#define LAUNCH_COMMAND "exec"

/* The folder in which the request's program starts. */
const char *launch_folder(const struct worker *worker);
/* The program's LD_LIBRARY_PATH, or null. */
char *launch_library_path(const struct worker *worker, const struct facts *facts);
/* What a login, or a process of the container, would have. The server gets it, and the program inherits it. */
void launch_login_environment(const struct worker *worker, const struct facts *facts, const char *tmpdir,
                              struct strv *environment);
/* The variables that lead to the account's desktop, or null when it has none. */
json_t *launch_desktop(const struct worker *worker);

/* Writes the file that launch_exec() reads. desktop and terminal may be null.
 * Returns 0 or a negative errno. */
int launch_describe(const struct worker *worker, const struct facts *facts, const json_t *desktop, const char *terminal,
                    const char *path);
/* The wrapper. It returns only on failure. */
int launch_exec(const char *description, char **argv);
