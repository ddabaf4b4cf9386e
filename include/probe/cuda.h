/* The toolkits and their debug servers, and the driver that they are to work with. */
#pragma once

#include "base/strv.h"
#include "probe/board.h"
#include "probe/debugger.h"
#include "probe/driver.h"

struct toolkit {
    char *path;
    struct version version;
    char *garbled;              /* what is wrong with its version file */
    char *compat;               /* the folder of its cuda-compat driver, where that is needed and can work */
    char *wrong_compat;         /* that folder instead, if its driver is for another GPU */
    bool for_servers;           /* it is the SBSA build, on a Jetson whose CUDA has builds of its own */
    bool compat_accepted;       /* the release takes this toolkit's cuda-compat package */
    const char *compat_package; /* that package's name, less the release */
    struct server_facts server;
};

struct cuda_facts {
    struct driver_facts libraries;
    struct version driver;
    VEC(struct toolkit) toolkits;
    const struct toolkit *chosen; /* the one that a session would use; null with none */
    enum { LINK_GOOD, LINK_MISSING, LINK_DANGLING } default_link;
    bool compat_in_use;
    struct server_facts configured;    /* the `gdbserver` setting, or in a container the board's server */
    bool lent;                         /* it is the second */
    const struct server_facts *server; /* the one that a session would start; null with none */
};

struct cuda_query {
    const char *rootfs;
    const struct strv *more_toolkits;
    const char *gdbserver;
    const char *library_path;
    struct version toolkit;    /* the release to choose; else the best */
    bool execute;              /* start the servers to see that they do */
    const struct identity *as; /* as whom; null for ourselves */
};

/* The facts point into themselves, so they must not be copied. */
void cuda_probe(const struct cuda_query *query, const struct board_facts *board, struct cuda_facts *cuda);
/* Makes the query's "gdbserver" the one that a session would start. */
void cuda_use_server(const struct cuda_query *query, struct cuda_facts *cuda);
bool cuda_has_driver(const struct cuda_facts *cuda);
void cuda_free(struct cuda_facts *cuda);

/* Reads version.json or version.txt. False when the text is neither. */
bool toolkit_read_version(struct toolkit *toolkit, const char *text);
