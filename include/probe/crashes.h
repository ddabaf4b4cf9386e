/* Whether the board would keep a crash: who gets a core, and whether the journal lasts. */
#pragma once

#include <stdbool.h>

struct crash_facts {
    enum {
        HANDLER_UNREADABLE,
        HANDLER_FOREIGN, /* the kernel is another system's, or this one has no systemd */
        HANDLER_NONE,
        HANDLER_APPORT,
        HANDLER_SYSTEMD,
        HANDLER_OWN, /* someone has chosen another, now or for the next boot */
    } handler;
    bool installed;     /* systemd-coredump */
    bool apport_starts; /* at the next boot */
    bool stores_cores, has_cap, heeds_limit;
    bool journal_lasts;
};

struct crash_facts crashes_probe(const char *rootfs);
