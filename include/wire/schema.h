/* What a job is asked to do. It comes as the JSON body of a request, which the agent reads before it calls the broker,
 * and the worker reads again. */
#pragma once

#include "base/json.h"
#include "probe/tools.h"
#include "wire/job.h"

/* Every answer has the number in this header. A command line and an agent work together only if theirs are equal. */
enum { API_VERSION = 3 };
#define NAME_HEADER "Jetson-Debug-Host" /* for a token's holder: the board's own name */
#define API_HEADER "Jetson-Debug-Api"

enum { MAX_BODY = 1 << 20, MAX_ARGUMENTS = 4096, MAX_LISTED_FILES = 4096, MAX_ARGUMENT_SIZE = 100000 };

/* The kinds of session, by what the stream leads to: the constant, the value of "debugger", and the worker's code. */
#define SESSION_KINDS(ROW) \
    ROW(DEBUGGER_SERVER, "server", gdbserver_session) \
    ROW(DEBUGGER_BOARD, "board", board_gdb_session) \
    ROW(DEBUGGER_NONE, "none", program_session)

#define KIND_CONSTANT(constant, name, code) constant,
enum debugger { SESSION_KINDS(KIND_CONSTANT) DEBUGGERS };
extern const char *const debugger_names[DEBUGGERS];

enum choice { CHOICE_NO, CHOICE_YES, CHOICE_AUTO };

struct described_file {
    const char *name, *sha256, *stamp;
    uint64_t size;
    bool executable;
};

/* A field that was left out is zero. openapi.json says what each one means. */
struct job_description {
    json_t *json; /* as it came; it owns the texts */

    /* Where, and for whom. */
    const char *container, *owner;
    const char *id; /* of the session, or of a crash */
    enum wanted_rights privilege;
    pid_t pid;
    struct version toolkit;
    bool server_was_tried; /* the opposite of "probe" */

    /* A session's program. */
    const char *program, *library, *sha256, *cwd, *input, *setup, *tree, *run, *child, *unit;
    struct strv args, host_folders;
    json_t *env; /* values by name; may be null */
    enum choice display;

    /* Its debugger or tool. */
    enum debugger debugger;
    enum choice cpu_only;
    const char *symbols;
    const char *gpu_taken; /* by whom */
    const struct tool *tool;
    struct strv gdb_args, tool_args, debug_files;
    bool force, mi, catch;

    /* Its stream. */
    bool listen, interactive, merge_stderr, hold, start, detach, terminals[3];
    unsigned short rows, columns;
    json_t *kept;       /* the agent's own, for a detached job */
    const char *resume; /* the id of such a job */
    const char *term;

    /* For the jobs on files and processes. */
    const char *folder, *name, *host;
    const char *in_unit, *in_container; /* the last two only choose among the crashes */
    bool all, containers, jobs;
    struct described_file file;
    VEC(struct described_file) files;
};

/* Returns null, or what is wrong with the JSON. The description is to be freed either way. */
char *description_read(enum job_kind kind, const char *data, size_t length, struct job_description *description);
void description_free(struct job_description *description);
#define AUTO_DESCRIPTION CLEANUP(description_free)

enum wanted_rights description_rights(const struct job_description *description);
/* Whether a session uses the GPU's debug interface, by a debugger or a tool. */
bool description_debugs(const struct job_description *description);

/* Whether such a job stores files, which then belong to the request's "owner". */
bool schema_has_owner(enum job_kind kind);
/* Whether text has the form of a container's name or id, which is safe in a path, a URL and a command. */
bool schema_is_container(const char *name);
bool schema_is_id(const char *id);
