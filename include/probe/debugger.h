/* Trying NVIDIA's debugger programs. */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"
#include "probe/account.h"
#include "probe/traits.h"

struct server_facts {
    char *path;
    enum { SERVER_MISSING, SERVER_BROKEN, SERVER_NOT_TRIED, SERVER_STARTS } state;
    char *failure;
    struct version release, protocol;
    struct gdb_traits traits;
    bool plain; /* GNU's gdbserver, which knows nothing of CUDA */
};

#define NO_TMPDIR "no temporary folder can be made for it"
#define NO_PRELOAD "a library of jetson-debug's cannot be loaded into it"

/* As spawn_capture(), with a TMPDIR of its own: whatever they are asked, both programs make a folder there, and may
 * follow other accounts' links in a shared one. Without one it runs nothing, and fails with NO_TMPDIR as the output. */
int debugger_capture(char *const *argv, char *const *variables, const struct identity *as, const char *input,
                     int timeout_ms, struct buffer *output);
/* Returns null, or why this gdb does not start. */
char *debugger_ask(const char *path, struct gdb_traits *traits);
/* Starts the server at this real path with no program, and with our libraries as in a session. Fills in its state and
 * versions. `as` may be null. */
void debugger_try_server(const char *real, const struct identity *as, struct server_facts *server);
