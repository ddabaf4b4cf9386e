#include "probe/debugger.h"

#include <errno.h>
#include <unistd.h>

#include "base/path.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"
#include "preload/names.h"
#include "probe/process.h"

enum { SERVER_TIMEOUT_MS = 4000, DEBUGGER_TIMEOUT_MS = 20000 };

int debugger_capture(char *const *argv, char *const *variables, const struct identity *as, const char *input,
                     int timeout_ms, struct buffer *output) {
    AUTO_SCRATCH struct scratch scratch = {0};
    int r = scratch_make(&scratch);
    if (r == 0 && as && fchown(scratch.lock, as->uid, as->gid) < 0)
        r = -errno;
    if (r < 0) {
        buffer_format(output, NO_TMPDIR " (%s)", strerror(-r));
        return 1;
    }
    AUTO_STRV struct strv environment = environment_with(variables, PATH("TMPDIR=%s", scratch.path));
    return spawn_capture(
        (struct spawn){.argv = argv, .env = environment.items, .prepare = as ? identity_become : NULL, .context = as},
        input, timeout_ms, output);
}

static char *ask(char *const *argv, const struct identity *as, int timeout_ms, struct gdb_traits *traits) {
    AUTO_BUFFER struct buffer output = {0};
    int r = debugger_capture(argv, environ, as, NULL, timeout_ms, &output);
    *traits = traits_read(buffer_text(&output));
    return r == 0 && (traits->release.parts || traits->gdb.parts) ? NULL : spawn_failure(r, &output);
}

char *debugger_ask(const char *path, struct gdb_traits *traits) {
    return ask((char *[]){(char *)path, TRAITS_QUESTIONS, NULL}, NULL, DEBUGGER_TIMEOUT_MS, traits);
}

/* A machine without the agent has neither. */
static struct strv with_our_libraries(void) {
    AUTO_FREE char *guard = helper_path(GUARD_NAME);
    AUTO_FREE char *shim = helper_path(SHIM_NAME);
    return environment_with(environ, PATH(access(guard, R_OK) == 0 ? "LD_PRELOAD=%s:%s" : "LD_PRELOAD=", guard, shim));
}

void debugger_try_server(const char *real, const struct identity *as, struct server_facts *server) {
    server->state = SERVER_BROKEN;
    server->failure = ask((char *[]){(char *)real, "--version", NULL}, as, SERVER_TIMEOUT_MS, &server->traits);
    if (server->failure)
        return;
    server->release = server->traits.release;
    server->plain = !server->release.parts;

    /* The protocol's version is not in the banner, and an answer shows more life than a banner does. */
    AUTO_BUFFER struct buffer output = {0};
    AUTO_STRV struct strv environment = with_our_libraries();
    char *argv[] = {(char *)real, "--once", "--multi", "-", NULL};
    int r = debugger_capture(argv, environment.items, as, "$qSupported#37+", SERVER_TIMEOUT_MS, &output);
    const char *answer = strstr(buffer_text(&output), "PacketSize=");
    if (!answer) {
        AUTO_FREE char *failure = spawn_failure(r, &output);
        bool ours = strstr(failure, "/" GUARD_NAME) || strstr(failure, "/" SHIM_NAME);
        server->failure = ours ? xformat(NO_PRELOAD " (%s)", failure) : TAKE(failure);
        return;
    }
    server->state = SERVER_STARTS;
    server->protocol = version_parse(after_prefix(strstr(answer, "CUDAVersion="), "CUDAVersion="), NULL);
}
