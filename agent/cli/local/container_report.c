#include "container_report.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/config.h"
#include "base/log.h"
#include "base/spawn.h"
#include "probe/account.h"
#include "wire/frame.h"

static json_t *read_reply(int worker) {
    AUTO_BUFFER struct buffer in = {0};
    struct frame frame = {0};
    while (buffer_read(&in, worker) > 0 && in.length <= FRAME_LIMIT)
        continue;
    AUTO_JSON json_t *message = frame_take(&in, &frame) > 0 ? json_loadb(frame.data, frame.length, 0, NULL) : NULL;
    if (frame.type == FRAME_REPLY && message)
        return TAKE(message);
    log_error("%s", json_get_text_or(message, "detail", "the worker ended without an answer"));
    return NULL;
}

static int start_worker(const char *job, const char *lend, pid_t *pid) {
    AUTO_STRV struct strv argv = {0};
    AUTO_ACCOUNT struct account caller = {0};
    int ends[2];
    /* Whoever called sudo may have a Podman of their own. */
    if (!getenv("SUDO_USER") || !account_find(NULL, getenv("SUDO_USER"), 0, &caller))
        caller.name = xstrdup("root");
    strv_take(&argv, helper_path("jetson-debug-worker"));
    STRV_ADD_ALL(&argv, job, "--enter", "--privilege=root", "--ceiling=root");
    strv_format(&argv, "--user=%s", caller.name);
    if (lend)
        strv_format(&argv, "--lend=%s", lend);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    *pid = spawn(&(struct spawn){.argv = argv.items,
                                 .env = (char *[]){"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL},
                                 .cwd = "/",
                                 .fds = {theirs, -1, -1, -1},
                                 .own_session = true});
    return *pid < 0 ? *pid : take_fd(&ours);
}

json_t *container_report(const struct options *options, const char *job, json_t *request, const char *lend) {
    AUTO_CONFIG struct config config = {0};
    AUTO_FREE char *fault = config_load(&config, options->config);
    json_set_text(request, "container", options->container);
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    if (fault || geteuid() != 0) {
        log_error("%s",
                  fault
                      ? fault
                      : "entering a container takes root. Use sudo, or from a host 'jetson-debug status --container'");
        return NULL;
    }
    pid_t pid = 0;
    AUTO_CLOSE int worker = start_worker(job, lend, &pid);
    if (worker < 0) {
        log_error("cannot start the worker that enters containers: %s. It comes with the package jetson-debug-agent",
                  strerror(-worker));
        return NULL;
    }
    const char *settings = config.text ? config.text : "";
    frame_write(worker, FRAME_SETTINGS, settings, strlen(settings));
    frame_write(worker, FRAME_REQUEST, text, strlen(text));
    json_t *report = read_reply(worker);
    closep(&worker);
    spawn_wait(pid);
    return report;
}
