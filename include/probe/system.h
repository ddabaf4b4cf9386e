/* The display, the GPU's timeouts, the kernel and the temporary folder. */
#pragma once

#include "probe/crashes.h"
#include "probe/permissions.h"

struct system_facts {
    bool processes_seen;
    char *display_server;
    char *display_manager; /* a unit's name */

    int timeouts_error; /* a negative errno when the switch could not be read */
    bool timeouts_on;
    unsigned timeout_ms; /* 0 when unknown */

    int yama;
    struct crash_facts crashes;
    char *cpus_online, *cpus_present, *cpus_offline; /* lists such as "0-3", or null */

    struct path_facts tmpdir, debugger_folder; /* TMPDIR, and cuda-dbg in it */
    bool tmpdir_read_only, tmpdir_full;
};

/* tmpdir lies in the rootfs `view`, unless that is null. */
struct system_facts system_probe(const char *rootfs, const char *view, const char *tmpdir);
void system_free(struct system_facts *system);
