/* The host's debugger: finding the one that matches the board, and setting it up. Functions that return int give 0,
 * or -1 after saying why. */
#pragma once

#include "base/json.h"
#include "cli/options.h"
#include "cli/transfer/sysroot.h"
#include "probe/traits.h"

struct host_gdb {
    char *path;
    struct gdb_traits traits;
};

/* Takes a path, or a name on PATH, and sees that it starts. */
int host_gdb_try(const char *name, struct host_gdb *gdb);
/* The one of --gdb, else the first that matches the server in the board's report. */
int host_gdb_choose(const struct options *options, const json_t *report, struct host_gdb *gdb);
/* Fails if it cannot debug the processor of the board in that report. */
int host_gdb_check_processor(const struct host_gdb *gdb, const json_t *report);
/* For `pipe`: fails if the gdb that started us does not match. */
int host_gdb_check_parent(const struct options *options, const json_t *report);
/* What that one asks of a server, as the server beside it tells, or else the board's. The report may be null. */
struct version host_gdb_parent_protocol(const json_t *report);

/* The one of --gdb, else cuda-gdb, best of that release, else GNU's; in any case one that knows the processor, and
 * that survives the option which opens the core. */
int host_gdb_for_core(const struct options *options, struct version release, const char *architecture,
                      char *core_option, struct host_gdb *gdb);

/* For either machine's gdb. True, after saying why, when it lacks what the options ask for. */
bool gdb_refuses_options(const char *name, const struct gdb_traits *traits, const struct options *options);
/* The commands that go before `target`. */
int host_gdb_settings(const struct host_gdb *gdb, const struct options *options, const struct sysroot *sysroot,
                      struct strv *commands);
/* Those that go after it, unless the process was attached to. */
void host_gdb_after_launch(const struct host_gdb *gdb, struct strv *commands);
