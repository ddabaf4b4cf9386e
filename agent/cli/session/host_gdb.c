#include "host_gdb.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/console.h"
#include "probe/debugger.h"
#include "probe/process.h"
#include "rules/rules.h"

enum { CORE_TIMEOUT_MS = 20000 };

int host_gdb_try(const char *name, struct host_gdb *gdb) {
    AUTO_STRV struct strv found = {0};
    if (!strchr(name, '/'))
        path_search(&found, name);
    AUTO_FREE char *path = path_absolute(found.count ? found.items[0] : name);
    AUTO_FREE char *failure = debugger_ask(path, &gdb->traits);
    if (failure)
        return fail("%s does not start: %s", found.count ? path : name, failure);
    replace(&gdb->path, TAKE(path));
    return 0;
}

/* The server that the session will use, or null. */
static const json_t *server_of(const struct options *options, const json_t *report) {
    const json_t *cuda = json_object_get(report, "cuda");
    /* A container's toolkit may get its server from the board. */
    bool may_borrow = json_object_get(report, "container");
    JSON_FOREACH(toolkit, json_object_get(cuda, "toolkits"))
        if (options->toolkit &&
            version_compare(version_parse(options->toolkit, NULL), json_get_version(toolkit, "version")) == 0 &&
            !(may_borrow && json_is_null(json_object_get(toolkit, "gdbserver"))))
            return json_object_get(toolkit, "gdbserver");
    return options->toolkit && !may_borrow ? NULL : json_object_get(cuda, "gdbserver");
}

static struct version release_of(const json_t *server) {
    return json_get_version(server, "version");
}

/* One that does not would show nonsense, and no error. */
static bool knows_processor(const struct host_gdb *gdb, const json_t *server) {
    return traits_know(&gdb->traits, json_get_text(server, "architecture"));
}

static int require_processor(const struct host_gdb *gdb, const json_t *server) {
    struct version wanted = release_of(server);
    AUTO_FREE char *cure = gdb->traits.release.parts && wanted.parts
                               ? xformat("cuda-gdb-%d-%d' with NVIDIA's CUDA repository", wanted.major, wanted.minor)
                               : xstrdup("gdb-multiarch'");
    return knows_processor(gdb, server) ? 0
                                        : fail("%s cannot debug the board's processor, %s. Use the board's debugger "
                                               "with --on-board, or run 'sudo apt install %s",
                                               gdb->path, json_get_text(server, "architecture"), cure);
}

int host_gdb_check_processor(const struct host_gdb *gdb, const json_t *report) {
    return require_processor(gdb, json_object_get(json_object_get(report, "cuda"), "gdbserver"));
}

/* GNU's gdb can debug the CPU code through either server. cuda-gdb takes only its own. */
static int require_match(const struct host_gdb *gdb, const json_t *server) {
    if (require_processor(gdb, server) < 0)
        return -1;
    if (!gdb->traits.release.parts)
        return 0;
    if (json_get_flag(server, "plain"))
        return fail("the board has a plain gdbserver, which cuda-gdb refuses. Use gdb-multiarch or gdb");
    AUTO_FINDINGS struct findings findings = {0};
    rules_host_version(gdb->traits.release, release_of(server), (struct version){0}, &findings);
    if (findings.items[0].state != STATE_FAIL)
        return 0;
    AUTO_JSON json_t *checks = report_checks(&findings);
    console_checks(checks, STATE_FAIL);
    return fail("%s is release %s, and the board needs %s. Nothing was launched", gdb->path,
                RELEASE(gdb->traits.release), RELEASE(release_of(server)));
}

static void list_candidates(const json_t *server, struct strv *paths) {
    if (json_get_flag(server, "plain")) {
        path_search(paths, "gdb-multiarch");
        path_search(paths, "gdb");
        return;
    }
    strv_format(paths, "/usr/local/cuda-%s/bin/cuda-gdb", RELEASE(release_of(server)));
    path_search(paths, "cuda-gdb");
    FOREACH_IN(name, folder_names("/usr/local"))
        if (after_prefix(name, "cuda"))
            strv_add_unique(paths, PATH("/usr/local/%s/bin/cuda-gdb", name));
}

int host_gdb_choose(const struct options *options, const json_t *report, struct host_gdb *gdb) {
    const json_t *server = server_of(options, report);
    struct version wanted = release_of(server);
    bool plain = json_get_flag(server, "plain");
    if (options->toolkit && !server)
        return fail("the board has no CUDA %s; 'jetson-debug status --verbose' lists its toolkits", options->toolkit);
    if (options->gdb)
        return host_gdb_try(options->gdb, gdb) < 0 ? -1 : require_match(gdb, server);
    if (!wanted.parts && !plain) {
        console_checks(json_object_get(report, "checks"), STATE_FAIL);
        return fail("the board has no working cuda-gdbserver");
    }

    AUTO_STRV struct strv candidates = {0};
    list_candidates(server, &candidates);
    STRV_FOREACH(path, candidates)
        if (access(*path, F_OK) == 0 && host_gdb_try(*path, gdb) == 0 && knows_processor(gdb, server) &&
            version_compare(gdb->traits.release, wanted) == 0)
            return 0;
    if (gdb->path && (gdb->traits.release.parts || !knows_processor(gdb, server)))
        return require_match(gdb, server);
    if (plain)
        return fail("the board has a plain gdbserver, and this host no gdb. Run 'sudo apt install gdb-multiarch'");
    return fail("this host has no working cuda-gdb %s, which the board needs. Run 'sudo apt install cuda-gdb-%d-%d' "
                "with NVIDIA's CUDA repository, name one with --gdb, or use the board's with --on-board",
                RELEASE(wanted), wanted.major, wanted.minor);
}

/* cuda-gdb looks for each on PATH, and then beside itself. */
static bool has_helper(const struct host_gdb *gdb, const char *name) {
    AUTO_STRV struct strv found = {0};
    AUTO_FREE char *real = realpath(gdb->path, NULL);
    path_search(&found, name);
    return found.count || access(UNDER(FOLDER_OF(real ? real : gdb->path), name), X_OK) == 0;
}

/* Without its disassembler, cuda-gdb fails at a `next` in a kernel, and then hangs at `continue`. */
static bool lacks_disassembler(const struct host_gdb *gdb, const char *consequence) {
    if (!gdb->traits.release.parts || (has_helper(gdb, "cuobjdump") && has_helper(gdb, "nvdisasm")))
        return false;
    log_warning("cuda-gdb needs cuobjdump and nvdisasm, beside it or on PATH. Without them %s. Run 'sudo apt install "
                "cuda-cuobjdump-%d-%d cuda-nvdisasm-%d-%d'",
                consequence, gdb->traits.release.major, gdb->traits.release.minor, gdb->traits.release.major,
                gdb->traits.release.minor);
    return true;
}

/* The cuda-gdb that started us, or null. */
static char *parent_gdb(void) {
    struct process process = {.parent = getppid()};
    /* A shell or two may stand between. */
    for (int depth = 0; depth < 3; depth++) {
        AUTO_FREE char *path = path_of_symlink(PATH("/proc/%d/exe", process.parent));
        if (path && after_prefix(basename(path), "cuda-gdb"))
            return TAKE(path);
        if (!process_read(process.parent, &process))
            break;
        identity_free(&process.identity);
    }
    return NULL;
}

int host_gdb_check_parent(const struct options *options, const json_t *report) {
    AUTO_FREE char *path = parent_gdb();
    struct host_gdb gdb = {.path = path};
    AUTO_FREE char *failure = path ? debugger_ask(path, &gdb.traits) : NULL;
    if (!path || failure)
        return 0;
    lacks_disassembler(&gdb, "stepping in a kernel takes 'set cuda single_stepping_optimizations off'");
    return require_match(&gdb, server_of(options, report));
}

struct version host_gdb_parent_protocol(const json_t *report) {
    AUTO_FREE char *path = parent_gdb();
    AUTO_FREE char *folder = path ? path_folder(path) : NULL;
    AUTO_FREE char *beside = path ? path_under(folder, "cuda-gdbserver") : NULL;
    struct server_facts server = {0};
    if (beside)
        debugger_try_server(beside, NULL, &server);
    free(server.failure);
    const json_t *of_board = json_object_get(json_object_get(report, "cuda"), "gdbserver");
    return server.protocol.parts ? server.protocol : json_get_version(of_board, "protocol");
}

/* Why the debugger is of no use for the core, or null. cuda-gdb 11.2 crashes on any that comes without a GPU's. */
static const char *against_core(const struct host_gdb *gdb, const char *architecture, char *core_option) {
    AUTO_BUFFER struct buffer output = {0};
    char *argv[] = {gdb->path, "-nx", "-batch", core_option, NULL};
    if (!traits_know(&gdb->traits, architecture))
        return "cannot debug the core's processor";
    return gdb->traits.release.parts && debugger_capture(argv, environ, NULL, NULL, CORE_TIMEOUT_MS, &output) > 128
               ? "crashes when it opens the core"
               : NULL;
}

int host_gdb_for_core(const struct options *options, struct version release, const char *architecture,
                      char *core_option, struct host_gdb *gdb) {
    AUTO_JSON json_t *server = json_pack("{so}", "version", json_version(release, 2));
    AUTO_STRV struct strv candidates = {0};
    if (options->gdb && host_gdb_try(options->gdb, gdb) < 0)
        return -1;
    const char *fault = options->gdb ? against_core(gdb, architecture, core_option) : NULL;
    if (options->gdb)
        return fault ? fail("%s %s. Leave out --gdb, or name gdb-multiarch", gdb->path, fault) : 0;
    list_candidates(server, &candidates);
    path_search(&candidates, "gdb-multiarch");
    path_search(&candidates, "gdb");
    STRV_FOREACH(path, candidates)
        if (access(*path, F_OK) == 0 && host_gdb_try(*path, gdb) == 0 && !against_core(gdb, architecture, core_option))
            return 0;
    return fail("this host has no debugger that can open this core of %s. Run 'sudo apt install gdb-multiarch'",
                architecture);
}

bool gdb_refuses_options(const char *name, const struct gdb_traits *traits, const struct options *options) {
    if ((options->software_preemption || options->break_on_launch) && !traits->release.parts)
        return fail("%s is not cuda-gdb, so it has neither software preemption nor break on launch", name);
    return options->software_preemption && !traits->software_preemption &&
           fail("cuda-gdb %s has no software preemption, and the GPUs that it supports need none",
                RELEASE(traits->release));
}

int host_gdb_settings(const struct host_gdb *gdb, const struct options *options, const struct sysroot *sysroot,
                      struct strv *commands) {
    if (gdb_refuses_options(gdb->path, &gdb->traits, options))
        return -1;
    /* The rest of the line is the path, with no quoting. */
    strv_format(commands, "set sysroot %s", options->no_relay ? "target:" : sysroot->path);
    /* gdb would split these at a colon, and expand a dollar. */
    if (!options->no_relay && !strpbrk(sysroot->scripts, ":$")) {
        strv_format(commands, "add-auto-load-scripts-directory %s", sysroot->scripts);
        strv_format(commands, "add-auto-load-safe-path %s", sysroot->scripts);
    }
    /* As long as a link may be silent. One that is lost closes the stream. */
    strv_add(commands, "set remotetimeout 3600");
    /* Once the link is lost, `run` would start the program on the host. */
    strv_add(commands, "set auto-connect-native-target off");
    /* The hash has been compared, so gdb need not download the program to compare build ids. */
    if (gdb->traits.compares_programs)
        strv_add(commands, "set exec-file-mismatch off");
    if (gdb->traits.release.parts)
        strv_format(commands, "set cuda break_on_launch %s", options->break_on_launch ? "application" : "none");
    if (options->software_preemption)
        strv_add(commands, "set cuda software_preemption on");
    if (lacks_disassembler(gdb, "a kernel is stepped slowly, and cannot be disassembled"))
        strv_add(commands, "set cuda single_stepping_optimizations off");
    return 0;
}

void host_gdb_after_launch(const struct host_gdb *gdb, struct strv *commands) {
    /* It must see the program stop once. This is the loader's first instruction. */
    if (!gdb->traits.starti)
        strv_add(commands, "stepi");
}
