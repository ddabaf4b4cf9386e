#include "probe/container.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "base/capabilities.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"

const char *container_name(const json_t *answer) {
    const char *name = json_get_text_or(answer, "Name", "");
    return name + (*name == '/');
}

struct container_facts container_probe(const json_t *about, const char *seen_at) {
    static struct strv variables;
    const json_t *engine = json_object_get(about, "engine");
    const char *image = json_get_text_or(json_object_get(engine, "Config"), "Image", "");
    json_get_texts(json_object_get(json_object_get(about, "config"), "process"), "env", &variables);
    const char *devices = environment_get(&variables, "NVIDIA_VISIBLE_DEVICES");
    return (struct container_facts){
        .name = container_name(engine),
        .id = json_get_text(engine, "Id"),
        .image = *image ? xstrndup(image, 512) : NULL,
        .tmpdir = environment_get(&variables, "TMPDIR"),
        .podman = json_object_get(engine, "OCIRuntime") != NULL,
        .nvidia_runtime =
            after_prefix(json_get_text(json_object_get(engine, "HostConfig"), "Runtime"), "nvidia") != NULL,
        .asks_for_gpu = devices && *devices && !is_one_of(devices, "void none"),
        .own_ids = json_get_flag(about, "own_ids"),
        .seen_at = seen_at,
        /* There is no process 0, so any other error is a seccomp filter's. */
        .may_trace = ptrace(PTRACE_PEEKDATA, 0, NULL, NULL) < 0 && errno == ESRCH,
        .may_profile = capabilities_permitted() & CAP(SYS_ADMIN) && !json_get_flag(about, "own_ids"),
        .has_shell = rootfs_has_file(seen_at, "/bin/sh"),
        .board = json_object_get(about, "board")};
}

struct board_facts container_board(const struct container_facts *container) {
    const json_t *told = json_object_get(container->board, "board");
    struct board_facts board = {.model = xstrdup(json_get_text(told, "model")),
                                .soc = xstrdup(json_get_text(told, "soc")),
                                .l4t = json_get_version(told, "l4t"),
                                .container = true};
    json_get_texts(container->board, "garbled", &board.garbled);
    board_look_up(&board);
    board_probe_system(container->seen_at, &board);
    return board;
}

void container_mend_system(const struct container_facts *container, struct system_facts *system) {
    const json_t *display = json_object_get(container->board, "display");
    system->processes_seen = true;
    replace(&system->display_server, xstrdup(json_get_text(display, "server")));
    replace(&system->display_manager, xstrdup(json_get_text(display, "manager")));
    system->timeouts_error = (int)json_get_number(container->board, "timeouts_error");
    system->timeouts_on = json_get_flag(container->board, "timeouts_on");
    system->timeout_ms = (unsigned)json_get_number(container->board, "timeout_ms");
}

const json_t *container_lender(const struct container_facts *container, struct version release) {
    const json_t *best = NULL;
    JSON_FOREACH(server, json_object_get(container->board, "servers")) {
        struct version version = json_get_version(server, "version");
        if (!json_get_text(server, "path"))
            continue;
        if (release.parts ? version_compare(version, release) == 0 : json_get_flag(server, "chosen"))
            return server;
        if (!best || version_compare(version, json_get_version(best, "version")) > 0)
            best = server;
    }
    return best;
}
