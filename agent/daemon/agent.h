/* The one owner of everything in the daemon. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "base/config.h"

struct agent_options {
    const char *http, *https; /* ADDR:PORT, for the foreground */
    const char *state, *root, *config;
};

struct agent {
    struct agent_options options;
    struct config config;
    sd_event *event;
    bool installed; /* systemd gave us our ports, and holds the broker's socket */
    struct http *http;
    struct tls_server *tls;
    struct guard *guard;

    TAILQ_HEAD(, peer) peers; /* the oldest first */
    LIST_HEAD(, origin) origins;
    LIST_HEAD(, link) links;
    LIST_HEAD(, cached_report) reports;
    TAILQ_HEAD(, session) sessions; /* the oldest first */
    unsigned long sessions_started, requests_refused;
};

/* Serves until SIGTERM or SIGINT. Returns the exit code. */
int agent_run(const struct agent_options *options);
