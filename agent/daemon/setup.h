/* What the agent was started with. It does not change while the agent runs. */
#pragma once

#include "base/config.h"

struct setup {
    const char *http, *https; /* ADDR:PORT, for the foreground */
    const char *state, *rootfs, *config_file;
    const char *broker, *prober; /* their sockets, which systemd holds; null in the foreground */
    struct config config;
};
