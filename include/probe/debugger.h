/* Trying NVIDIA's debugger programs. */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"
#include "base/version.h"
#include "probe/account.h"

struct server_facts {
    char *path;
    enum { SERVER_MISSING, SERVER_BROKEN, SERVER_NOT_TRIED, SERVER_STARTS } state;
    char *failure;
    struct version release, protocol;
    bool plain; /* GNU's gdbserver, which knows nothing of CUDA */
};

#define NO_TMPDIR "no temporary folder can be made for it"

/* As spawn_capture(), with a TMPDIR of its own: whatever they are asked, both programs make a folder there, and may
 * follow other accounts' links in a shared one. Without one it runs nothing, and fails with NO_TMPDIR as the output. */
int debugger_capture(char *const *argv, char *const *variables, const struct identity *as, const char *input,
                     int timeout_ms, struct buffer *output);
/* The CUDA release in the banner of cuda-gdb or cuda-gdbserver; unknown for GNU's. */
struct version debugger_banner_release(const char *banner);
/* Runs `PATH --version`. Returns null, or why the program does not start. */
char *debugger_release(const char *path, struct version *release);
/* Starts the server at this real path with no program, and fills in its state and versions. `as` may be null. */
void debugger_try_server(const char *real, const struct identity *as, struct server_facts *server);
