/* agent.conf. jetson-debug-agent.conf(5) describes each setting. */
#pragma once

#include "base/strv.h"

struct config {
    unsigned listen_port;
    unsigned upload_quota_mb;
    unsigned link_timeout, launch_link_timeout;
    unsigned connect_timeout, detach_timeout;
    bool listen_root;
    bool public_status;
    struct strv host_names;
    struct strv toolkits;
    char *gdbserver;
    char *text; /* from which all this was read */
};

/* These return null, or an allocated message that names the line. Either way the caller frees the config. */
char *config_parse(struct config *config, const char *text);
/* A null path means the installed file, which need not exist. */
char *config_load(struct config *config, const char *path);
void config_free(struct config *config);
#define AUTO_CONFIG CLEANUP(config_free)
