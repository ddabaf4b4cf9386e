/* Stands before a service's program while `run --unit` starts it. It stops itself, so that the worker can take hold of
 * it, and then becomes the program. It runs in the service's sandbox and with its variables, so it is kept apart from
 * the worker and uses nothing but the C library.
 *
 *   jetson-debug-hold LIBRARIES|none named|plain PROGRAM [ARGUMENT]...
 *
 * With `named`, the first argument is the name that the program is to have, as after systemd's @. */
#include <err.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* systemd's own, for a program that it could not start. */
enum { EXIT_EXEC = 203 };

int main(int argc, char **argv) {
    static const char *const folders[] = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                          "/usr/bin",        "/sbin",          "/bin"};
    char path[PATH_MAX];
    char *libraries = NULL;
    const char *theirs = getenv("LD_LIBRARY_PATH");
    if (argc < 4)
        errx(EXIT_EXEC, "this program is started by jetson-debug-agent");
    if (argv[1][0] == '/' &&
        asprintf(&libraries, "%s%s%s", argv[1], theirs && *theirs ? ":" : "", theirs ? theirs : "") > 0)
        setenv("LD_LIBRARY_PATH", libraries, 1);
    char **arguments = argv + 3 + (strcmp(argv[2], "named") == 0);
    raise(SIGSTOP);
    if (argv[3][0] == '/')
        execv(argv[3], arguments);
    /* systemd looks for a bare name in these, whatever PATH is. */
    for (size_t i = 0; argv[3][0] != '/' && i < sizeof folders / sizeof *folders; i++) {
        snprintf(path, sizeof path, "%s/%s", folders[i], argv[3]);
        execv(path, arguments);
    }
    err(EXIT_EXEC, "cannot run %s", argv[3]);
}
