/* The first message on a connection to the broker. It names no path, user or group. */
#pragma once

#include <stdint.h>

#include "auth/privilege.h"
#include "auth/token.h"

/* Before the name of each of the worker's variables that is meant for the program, and not for the worker itself. */
#define LOGIN_PREFIX "JETSON_DEBUG_LOGIN_"

#define JOB_MAGIC "jdjob-2"

/* A program that we end has GRACE_MS after its signal, and so have the processes that it leaves. A detach takes at most
 * DETACH_MS. A worker that is not done after ENDING_MS is killed, and its keeper has as long again. */
enum { GRACE_MS = 5000, DETACH_MS = 10000, ENDING_MS = 15000 };

/* Debugging and proving need the GPU. The other jobs run as the account, unless they read another's process. */
enum job_kind {
    JOB_DEBUG,
    JOB_PROVE,
    JOB_INSPECT,
    JOB_COMPARE,
    JOB_STORE,
    JOB_LIBRARIES,
    JOB_PROCESSES,
    JOB_MIRROR,
    JOB_LIST_TREES,
    JOB_CLEAR_TREES,
    JOB_DOWNLOAD,
    JOB_RUN,    /* a session that needs no debug node */
    JOB_REPORT, /* on a container; the board's own needs no broker */
    JOB_STACK,
    JOB_CRASHES,
    JOB_RESUME,
    JOB_KINDS
};
#define JOB_NAMES \
    { \
        "debug", "prove", "inspect", "compare", "store", "libraries", "processes", "mirror", "list-trees", \
            "clear-trees", "download", "run", "report", "stack", "crashes", "resume" \
    }

/* Of a session's id and a crash's, in hex digits. */
enum { ID_LENGTH = 12 };

enum wanted_rights { WANTS_AUTO, WANTS_USER, WANTS_ROOT, WANTS_CONTAINER, WANTED_KINDS };

struct job_request {
    char magic[8];
    uint32_t kind;
    uint32_t wanted;
    uint32_t pid; /* the process to attach to or to share the files of, or 0 */
    char token[TOKEN_TEXT_SIZE];
    char container[256]; /* the broker only passes it on, and only for a token that allows root */
    uint32_t detached;
};

static inline bool job_uses_gpu(uint32_t kind) {
    return kind == JOB_DEBUG || kind == JOB_PROVE || kind == JOB_RUN;
}

/* These look into a container's processes from outside it. */
static inline bool job_only_looks(uint32_t kind) {
    return kind == JOB_PROCESSES || kind == JOB_STACK;
}
