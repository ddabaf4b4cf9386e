#include "probe/debugger.h"

#include <errno.h>
#include <unistd.h>

#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"

enum { SERVER_TIMEOUT_MS = 4000, DEBUGGER_TIMEOUT_MS = 20000 };

struct version debugger_banner_release(const char *banner) {
    const char *vendor = strstr(banner, "NVIDIA (R)");
    if (!vendor)
        return (struct version){0};
    /* In each form of the banner, the first number after the vendor is the release. */
    struct version release = version_parse(vendor + strcspn(vendor, "0123456789"), NULL);
    return release.parts >= 2 ? (struct version){2, release.major, release.minor, 0} : (struct version){0};
}

static bool become(const void *identity) {
    return identity_assume(identity);
}

int debugger_capture(char *const *argv, char *const *variables, const struct identity *as, const char *input,
                     int timeout_ms, struct buffer *output) {
    AUTO_SCRATCH struct scratch scratch = {0};
    AUTO_STRV struct strv environment = {0};
    int r = scratch_make(&scratch);
    if (r == 0 && as && fchown(scratch.lock, as->uid, as->gid) < 0)
        r = -errno;
    if (r < 0) {
        buffer_format(output, NO_TMPDIR " (%s)", strerror(-r));
        return 1;
    }
    strv_format(&environment, "TMPDIR=%s", scratch.path);
    for (char *const *entry = variables; *entry; entry++)
        if (!after_prefix(*entry, "TMPDIR="))
            strv_add(&environment, *entry);
    return spawn_capture(
        (struct spawn){.argv = argv, .env = environment.items, .prepare = as ? become : NULL, .context = as}, input,
        timeout_ms, output);
}

static char *ask_release(const char *path, const struct identity *as, int timeout_ms, struct version *release) {
    AUTO_BUFFER struct buffer output = {0};
    int r = debugger_capture((char *[]){(char *)path, "--version", NULL}, environ, as, NULL, timeout_ms, &output);
    *release = debugger_banner_release(buffer_text(&output));
    return r == 0 && (release->parts || strstr(buffer_text(&output), "GNU gdb")) ? NULL : spawn_failure(r, &output);
}

char *debugger_release(const char *path, struct version *release) {
    return ask_release(path, NULL, DEBUGGER_TIMEOUT_MS, release);
}

void debugger_try_server(const char *real, const struct identity *as, struct server_facts *server) {
    struct version release = {0};
    server->state = SERVER_BROKEN;
    server->failure = ask_release(real, as, SERVER_TIMEOUT_MS, &release);
    if (server->failure)
        return;
    server->release = release;
    server->plain = !release.parts;

    /* The protocol's version is not in the banner, and an answer shows more life than a banner does. */
    AUTO_BUFFER struct buffer output = {0};
    char *argv[] = {(char *)real, "--once", "--multi", "-", NULL};
    int r = debugger_capture(argv, environ, as, "$qSupported#37+", SERVER_TIMEOUT_MS, &output);
    const char *answer = strstr(buffer_text(&output), "PacketSize=");
    if (!answer) {
        server->failure = spawn_failure(r, &output);
        return;
    }
    server->state = SERVER_STARTS;
    server->protocol = version_parse(after_prefix(strstr(answer, "CUDAVersion="), "CUDAVersion="), NULL);
}
