#include "agent.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "address.h"
#include "auth/key.h"
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "guard.h"
#include "http.h"
#include "peer.h"
#include "session.h"
#include "status.h"
#include "tls.h"
#include "wire/ports.h"

/* Takes the sockets that systemd holds, by their names. */
static bool inherit_listeners(int *http, int *https) {
    struct strv names = {0};
    int count = sd_listen_fds_with_names(1, &names.items);
    for (int i = 0; i < count; i++) {
        *(streq(names.items[i], "https") ? https : http) = SD_LISTEN_FDS_START + i;
        set_nonblocking(SD_LISTEN_FDS_START + i);
    }
    strv_free(&names);
    return count > 0;
}

static int open_listener(const char *text, unsigned usual_port) {
    AUTO_FREE char *usual = xformat("127.0.0.1:%u", usual_port);
    struct address address;
    if (!address_parse(text ? text : usual, &address))
        return fail("'%s' is not ADDR:PORT, such as 127.0.0.1:%u or [::]:%u", text, usual_port, usual_port);
    int fd = address_listen(&address);
    return fd < 0 ? fail("cannot listen on %s: %s", text ? text : usual, strerror(-fd)) : fd;
}

static void announce(const struct agent *agent, const char *scheme, int listener) {
    struct address address = address_of(listener, false);
    if (listener >= 0)
        log_info("listening on %s://%s%s", scheme, address_text(&address, true).text,
                 agent->options.root ? " for a simulated board" : "");
}

static int start(struct agent *agent) {
    AUTO_FREE char *fault = config_load(&agent->config, agent->options.config);
    if (fault)
        return fail("%s", fault);
    int http = -1;
    int https = -1;
    agent->installed = inherit_listeners(&http, &https);
    if (!agent->installed && ((http = open_listener(agent->options.http, HTTP_PORT)) < 0 ||
                              (https = open_listener(agent->options.https, HTTPS_PORT)) < 0))
        return -1;
    if (http < 0 || https < 0)
        return fail("systemd must pass both sockets, named http and https");
    int r = folder_make(agent->options.state, 0755);
    if (r < 0)
        return fail("cannot use %s: %s. Name another folder with --state-dir", agent->options.state, strerror(-r));
    if (sd_event_default(&agent->event) < 0 || sd_event_set_watchdog(agent->event, 1) < 0 ||
        sd_event_add_signal(agent->event, NULL, SIGTERM, NULL, NULL) < 0 ||
        sd_event_add_signal(agent->event, NULL, SIGINT, NULL, NULL) < 0)
        return fail("cannot set up the event loop");
    if (!(agent->guard = guard_new(agent)) || !(agent->http = http_new(agent, http)) ||
        !(agent->tls = tls_server_new(agent, https)))
        return fail("cannot start serving: %s", strerror(errno));

    struct address served = address_of(https, false);
    key_note_port(agent->options.state, address_port(&served));
    announce(agent, "http", http);
    announce(agent, "https", https);
    sd_notify(0, "READY=1");
    return 0;
}

static void prepare_process(void) {
    sigset_t stops;
    struct rlimit files;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    /* A child's end shows on its socket, so nobody needs to wait for it. */
    signal(SIGCHLD, SIG_IGN);
    /* A TLS connection takes three descriptors. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < 4096) {
        files.rlim_cur = files.rlim_max < 4096 ? files.rlim_max : 4096;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int agent_run(const struct agent_options *options) {
    struct agent agent = {.options = *options};
    TAILQ_INIT(&agent.peers);
    TAILQ_INIT(&agent.sessions);
    prepare_process();
    int r = start(&agent);
    if (r == 0)
        r = sd_event_loop(agent.event);

    sessions_free(&agent);
    status_free(&agent);
    http_free(agent.http);
    agent.http = NULL;
    peers_free(&agent);
    tls_server_free(agent.tls);
    guard_free(agent.guard);
    sd_event_unref(agent.event);
    config_free(&agent.config);
    return r < 0 ? 2 : 0;
}
