#include "container_report.h"

#include <unistd.h>

#include "base/config.h"
#include "base/io.h"
#include "base/log.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/account.h"
#include "wire/frame.h"
#include "wire/grant.h"
#include "wire/job.h"

static json_t *read_reply(int worker) {
    AUTO_BUFFER struct buffer in = {0};
    struct frame frame = {0};
    while (frame_take(&in, &frame) == 0 && buffer_read(&in, worker) > 0)
        continue;
    AUTO_FREE char *text = xstrndup(frame.data ? frame.data : "", frame.length);
    AUTO_JSON json_t *message = json_loads(text, 0, NULL);
    if (frame.type == FRAME_REPLY && message)
        return TAKE(message);
    log_error("%s", frame.type == FRAME_DENIED
                        ? after_prefix(strchr(text, ' '), " ")
                        : json_get_text_or(message, "detail", "the worker ended without an answer"));
    return NULL;
}

static bool offer(const void *grant) {
    return grant_offer(grant);
}

json_t *container_report(const struct options *options, enum job_kind kind, json_t *request, const char *lend) {
    static struct grant grant = {.request = {JOB_MAGIC, .wanted = WANTS_CONTAINER}, .ceiling = PRIVILEGE_ROOT};
    AUTO_CONFIG struct config config = {0};
    AUTO_ACCOUNT struct account caller = {0};
    AUTO_BUFFER struct buffer frames = {0};
    AUTO_FREE char *fault = config_load(&config, options->config);
    json_set_text(request, "container", options->container);
    frame_add(&frames, FRAME_SETTINGS, config.text, strlen(config.text));
    frame_add_json(&frames, FRAME_REQUEST, request);
    json_decref(request);
    if (fault || geteuid() != 0) {
        log_error("%s",
                  fault
                      ? fault
                      : "entering a container takes root. Use sudo, or from a host 'jetson-debug status --container'");
        return NULL;
    }
    /* Whoever called sudo may have a Podman of their own. */
    account_find(NULL, getenv("SUDO_USER"), 0, &caller);
    grant.uid = caller.identity.uid;
    grant.request.kind = kind;
    snprintf(grant.request.container, sizeof grant.request.container, "%s", options->container);
    snprintf(grant.lend, sizeof grant.lend, "%s", lend ? lend : "");
    AUTO_FREE char *path = helper_path(ENTER_NAME);
    pid_t pid = 0;
    struct spawn how = {(char *[]){path, NULL}, (char *[]){NULL}, "/",
                        {-1, -1, -1, -1},       .prepare = offer, .context = &grant};
    AUTO_CLOSE int worker = spawn_connected(how, 1, &pid);
    if (worker < 0) {
        log_error("cannot start the worker that enters containers: %s. It comes with the package jetson-debug-agent",
                  strerror(-worker));
        return NULL;
    }
    write_all(worker, frames.data, frames.length);
    json_t *report = read_reply(worker);
    closep(&worker);
    spawn_wait(pid);
    return report;
}
