/* Preloaded into the board's gdb. When that opens a source file, this has the worker get the host's, and opens the
 * copy. gdb goes on knowing the file by the host's path, which `set substitute-path` would not let it do.
 *
 * It runs in a program that is not ours, so it uses nothing but the C library. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/source_names.h"
#include "preload/names.h"
#include "wire/stdio.h"

#define NEXT(name, type) ((type)dlsym(RTLD_NEXT, name))

struct copy {
    char path[2 * PATH_MAX];
    const char *name; /* the host's, within that */
};

static void add_normal(char *start, const char *path) {
    char *end = start;
    for (size_t length = 0; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            while (end > start && *--end != '/')
                continue;
        } else if (length != 1 || *path != '.') {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    *end = '\0';
}

/* The worker closes the connection once it has the host's answer. */
static void ask(const char *requests, const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char answer = 0;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "%s/requests", requests);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && send(fd, name, strlen(name), MSG_NOSIGNAL) > 0)
        while (recv(fd, &answer, 1, 0) < 0 && errno == EINTR)
            continue;
    close(fd);
}

static bool find_copy(const char *path, struct copy *copy) {
    const char *requests = getenv(REQUESTS_VARIABLE);
    int error = errno;
    if (!requests || !path || path[0] != '/' || strlen(requests) + strlen(path) >= PATH_MAX)
        return false;
    bool of_host = strncmp(path, HOST_PREFIX, strlen(HOST_PREFIX)) == 0 || is_source_name(path);
    if (!of_host && strcmp(strrchr(path, '/'), "/" SHOWN_MAPPINGS) != 0)
        return false;
    char *name = stpcpy(stpcpy(copy->path, requests), "/sources");
    add_normal(name, path);
    copy->name = name;
    if (of_host && access(copy->path, F_OK) < 0 &&
        (strncmp(name, "/usr/", strlen("/usr/")) != 0 || access(name, F_OK) < 0))
        ask(requests, name);
    bool found = access(copy->path, F_OK) == 0;
    errno = error;
    return found;
}

#define REDIRECTED(path, copy) (find_copy(path, &(copy)) ? (copy).path : (path))

/* The labels keep these clear of the headers' own inline versions. */
#define STANDS_FOR(name) __asm__(name)
#define OPENER(function, name) \
    int function(const char *path, int flags, mode_t mode) STANDS_FOR(name); \
    int function(const char *path, int flags, mode_t mode) { \
        struct copy copy; \
        return NEXT(name, int (*)(const char *, int, ...))( \
            (flags & O_ACCMODE) == O_RDONLY ? REDIRECTED(path, copy) : path, flags, mode); \
    }
#define STATER(function, name) \
    int function(const char *path, void *status) STANDS_FOR(name); \
    int function(const char *path, void *status) { \
        struct copy copy; \
        return NEXT(name, int (*)(const char *, void *))(REDIRECTED(path, copy), status); \
    }
/* What stat() is before glibc 2.33. */
#define OLD_STATER(function, name) \
    int function(int version, const char *path, void *status) STANDS_FOR(name); \
    int function(int version, const char *path, void *status) { \
        struct copy copy; \
        return NEXT(name, int (*)(int, const char *, void *))(version, REDIRECTED(path, copy), status); \
    }

OPENER(our_open, "open")
OPENER(our_open64, "open64")
STATER(our_stat, "stat")
STATER(our_stat64, "stat64")
OLD_STATER(our_xstat, "__xstat")
OLD_STATER(our_xstat64, "__xstat64")

/* gdb's first look for a debug file. */
int our_access(const char *path, int mode) STANDS_FOR("access");
int our_access(const char *path, int mode) {
    const char *requests = getenv(REQUESTS_VARIABLE);
    const char *below = requests && strncmp(path, requests, strlen(requests)) == 0 ? path + strlen(requests) : "";
    if (strncmp(below, DEBUG_FILES_FOLDER "/", strlen(DEBUG_FILES_FOLDER "/")) == 0 &&
        faccessat(AT_FDCWD, path, F_OK, 0) < 0)
        ask(requests, below + 1);
    return faccessat(AT_FDCWD, path, mode, 0);
}

/* gdb's way to a file's real path. */
char *our_canonicalize(const char *path) STANDS_FOR("canonicalize_file_name");
char *our_canonicalize(const char *path) {
    struct copy copy;
    return find_copy(path, &copy) ? strdup(copy.name) : realpath(path, NULL);
}

/* Nobody could clear up after a gdb that traces someone's process by itself and is then killed. */
long our_ptrace(int request, pid_t pid, void *address, void *data) STANDS_FOR("ptrace");
long our_ptrace(int request, pid_t pid, void *address, void *data) {
    if ((request != PTRACE_ATTACH && request != PTRACE_SEIZE) || !strstr(program_invocation_short_name, "gdb") ||
        getenv(SHIM_ATTACH_VARIABLE))
        return NEXT("ptrace", long (*)(int, ...))(request, pid, address, data);
    fputs("jetson-debug: this session cannot make sure that it would leave that process unharmed. Use 'jetson-debug "
          "attach'\n",
          stderr);
    errno = EPERM;
    return -1;
}
