#include "agent.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "api/routes.h"
#include "auth/key.h"
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/ports.h"
#include "base/text.h"
#include "net/tls.h"

struct agent {
    struct peers peers;
    struct api api;
    struct tls_server *tls;
};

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

static void announce(const struct setup *setup, const char *scheme, int listener) {
    struct address address = address_of(listener, false);
    log_info("listening on %s://%s%s", scheme, address_text(&address, true).text,
             setup->rootfs ? " for a simulated board" : "");
}

static int start(struct agent *agent, struct setup *setup) {
    AUTO_FREE char *fault = config_load(&setup->config, setup->config_file);
    if (fault)
        return fail("%s", fault);
    int http = -1;
    int https = -1;
    if (inherit_listeners(&http, &https)) {
        setup->broker = "/run/jetson-debug-broker.socket";
        setup->prober = "/run/jetson-debug-prober.socket";
    } else if ((http = open_listener(setup->http, HTTP_PORT)) < 0 ||
               (https = open_listener(setup->https, HTTPS_PORT)) < 0) {
        return -1;
    }
    if (http < 0 || https < 0)
        return fail("systemd must pass both sockets, named http and https");
    int r = folder_make(setup->state, 0755);
    if (r < 0)
        return fail("cannot use %s: %s. Name another folder with --state-dir", setup->state, strerror(-r));
    if (!api_open(&agent->api, &agent->peers, http) ||
        !(agent->tls = tls_server_new(setup->state, &agent->api.http, https)))
        return fail("cannot start serving: %s", strerror(errno));

    struct address served = address_of(https, false);
    key_note_port(setup->state, address_port(&served));
    announce(setup, "http", http);
    announce(setup, "https", https);
    sd_notify(0, "READY=1");
    return 0;
}

static void prepare_process(void) {
    struct rlimit files;
    signal(SIGPIPE, SIG_IGN);
    /* A child's end shows on its socket, so nobody needs to wait for it. */
    signal(SIGCHLD, SIG_IGN);
    /* A TLS connection takes three descriptors. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < 4096) {
        files.rlim_cur = files.rlim_max < 4096 ? files.rlim_max : 4096;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Each program gets its signal and its grace, and each client the last output and the reason. */
static void end_sessions(struct agent *agent) {
    enum { LOOK_MS = 10, DELIVERY_MS = 3000 };
    struct sessions *sessions = &agent->api.sessions;
    tls_server_stop_accepting(agent->tls);
    sessions_stop(sessions);
    for (int64_t deadline = now_ms() + ENDING_MS; sessions_live(sessions, NULL) && now_ms() < deadline;)
        loop_await(-1, now_ms() + LOOK_MS);
    for (int64_t deadline = now_ms() + DELIVERY_MS; sessions_are_delivering(sessions) && now_ms() < deadline;)
        loop_await(-1, now_ms() + LOOK_MS);
}

int agent_run(struct setup *setup) {
    struct agent agent = {.peers = {.config = &setup->config, .all = TAILQ_HEAD_INITIALIZER(agent.peers.all)},
                          .api = {.jobs.setup = setup, .token_changes = -1}};
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    AUTO_WATCH struct watch terminated = {0};
    AUTO_WATCH struct watch interrupted = {0};
    bool stopped = false;
    prepare_process();
    watch_signal(&terminated, SIGTERM, set_true, &stopped);
    watch_signal(&interrupted, SIGINT, set_true, &stopped);
    int r = sd_event_default(&loop) < 0 || sd_event_set_watchdog(loop, 1) < 0 ? fail("cannot set up the event loop")
                                                                              : start(&agent, setup);
    while (r == 0 && !stopped)
        loop_turn();
    if (r == 0)
        end_sessions(&agent);
    api_close(&agent.api);
    tls_server_free(agent.tls);
    peers_free(&agent.peers);
    config_free(&setup->config);
    return r < 0 ? 2 : 0;
}
