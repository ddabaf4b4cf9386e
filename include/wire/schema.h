/* The JSON bodies of the API's requests. The agent checks each before it calls the broker, and the worker again. */
#pragma once

#include "base/json.h"
#include "wire/job.h"

/* Every answer has the number in this header. A command line and an agent work together only if theirs are equal. */
enum { API_VERSION = 3 };
#define API_HEADER "Jetson-Debug-Api"

enum { MAX_BODY = 1 << 20, MAX_ARGUMENTS = 4096, MAX_LISTED_FILES = 4096, MAX_ARGUMENT_SIZE = 100000 };

/* Parses and checks a job's request. Returns null and sets *fault to an allocated reason when it is wrong. */
json_t *schema_read(enum job_kind kind, const char *data, size_t length, char **fault);
/* Whether such a job stores files, which then belong to the request's "owner". */
bool schema_has_owner(enum job_kind kind);
enum job_wish schema_wish(const json_t *request);
/* Whether text has the form of a container's name or id, which is safe in a path, a URL and a command. */
bool schema_is_container(const char *name);

/* What a session's stream leads to: cuda-gdbserver, the board's cuda-gdb, or the program itself. */
enum debugger { DEBUGGER_SERVER, DEBUGGER_BOARD, DEBUGGER_NONE };
#define DEBUGGER_NAMES \
    { "server", "board", "none" }
enum debugger schema_debugger(const json_t *request);
/* Whether a session uses the GPU's debug interface, by a debugger or a tool. */
bool schema_debugs(const json_t *request);
