#include "probe/cuda.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

#define DEFAULT_LINK "/usr/local/cuda"

static struct version release_of(const char *text) {
    struct version version = version_parse(text, NULL);
    return version.parts >= 2 ? (struct version){2, version.major, version.minor, 0} : (struct version){0};
}

bool toolkit_read_version(struct toolkit *toolkit, const char *text) {
    AUTO_FREE char *lower = xstrdup(text);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    AUTO_JSON json_t *json = json_loads(lower, 0, NULL);
    struct version version = release_of(json_get_text(json_object_get(json, "cuda"), "version"));
    if (json) {
        toolkit->server.release = release_of(json_get_text(json_object_get(json, "cuda_gdb"), "version"));
    } else {
        const char *at = text + strspn(text, " \t\n");
        at = strncasecmp(at, "CUDA", 4) == 0 ? at + 4 + strspn(at + 4, " \t") : NULL;
        if (at && strncasecmp(at, "Version", 7) == 0)
            version = release_of(at + 7 + strspn(at + 7, " \t"));
    }
    if (version.parts)
        toolkit->version = version;
    return version.parts > 0;
}

static bool probe_version_file(const char *rootfs, struct toolkit *toolkit, const char *name) {
    AUTO_FREE char *path = path_under(toolkit->path, name);
    AUTO_FREE char *text = NULL;
    int r = rootfs_read(rootfs, path, &text);
    if (r == 0 && !toolkit_read_version(toolkit, text))
        r = -EBADMSG;
    if (r < 0 && r != -ENOENT)
        toolkit->garbled = xformat("%s: %s", path, file_error(r));
    return r != -ENOENT;
}

static void probe_server(const struct cuda_query *query, struct server_facts *server) {
    AUTO_FREE char *real = NULL;
    struct stat status = {0};
    int r = rootfs_stat(query->rootfs, server->path, &status);
    if (r == -ENOENT || r == -ENOTDIR)
        return;
    if (r < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111) || !status.st_size) {
        server->state = SERVER_BROKEN;
        server->failure = xstrdup(r < 0            ? strerror(-r)
                                  : status.st_size ? "it is not an executable file"
                                                   : "it is empty");
    } else if (query->execute && rootfs_locate(query->rootfs, server->path, &real) == 0) {
        debugger_try_server(real, query->as, server);
    } else {
        server->state = SERVER_NOT_TRIED;
    }
}

/* An image for running programs has the library alone, without the name that the linker wants. */
static bool has_runtime(const char *rootfs, const char *path, struct version version) {
    AUTO_FREE char *by_major = xformat("lib64/libcudart.so.%d", version.major);
    AUTO_FREE char *by_release = xformat("%s.%d", by_major, version.major == 11 ? 0 : version.minor);
    return driver_has_file(rootfs, path, "lib64/libcudart.so") ||
           (rootfs_is_container(rootfs) &&
            (driver_has_file(rootfs, path, by_major) || driver_has_file(rootfs, path, by_release)));
}

static const struct toolkit *find_toolkit(const char *rootfs, const struct cuda_facts *cuda, const char *path) {
    AUTO_FREE char *wanted = NULL;
    rootfs_walk(rootfs, path, NULL, NULL, &wanted);
    VEC_FOREACH(toolkit, cuda->toolkits) {
        AUTO_FREE char *resolved = NULL;
        if (rootfs_walk(rootfs, toolkit->path, NULL, NULL, &resolved) == 0 && streq(resolved, wanted))
            return toolkit;
    }
    return NULL;
}

static void add_toolkit(const struct cuda_query *query, struct cuda_facts *cuda, const char *path) {
    struct stat status = {0};
    if (rootfs_stat(query->rootfs, path, &status) < 0 || !S_ISDIR(status.st_mode) ||
        find_toolkit(query->rootfs, cuda, path))
        return;
    struct toolkit toolkit = {.path = xstrdup(path), .version = release_of(after_prefix(basename(path), "cuda-"))};
    bool described = probe_version_file(query->rootfs, &toolkit, "version.json") ||
                     probe_version_file(query->rootfs, &toolkit, "version.txt");
    toolkit.server.path = path_under(path, "bin/cuda-gdbserver");
    probe_server(query, &toolkit.server);
    /* A removed toolkit leaves its folder behind. */
    if (!described && toolkit.server.state == SERVER_MISSING && !driver_has_file(query->rootfs, path, "bin/nvcc") &&
        !has_runtime(query->rootfs, path, toolkit.version)) {
        FREE_ALL(toolkit.path, toolkit.server.path);
        return;
    }
    if (!toolkit.version.parts)
        toolkit.version = toolkit.server.release;
    if (!toolkit.server.release.parts && !toolkit.server.plain)
        toolkit.server.release = toolkit.version;
    *VEC_ADD(cuda->toolkits) = toolkit;
}

/* A server comes first, then being the default, then a driver that can run it, then being new. */
static int merit(const struct cuda_facts *cuda, const struct toolkit *toolkit, const struct toolkit *preferred) {
    bool runs = !cuda->driver.parts || toolkit->compat || version_compare(toolkit->version, cuda->driver) <= 0;
    return (toolkit->server.state != SERVER_MISSING) * 4 + (toolkit == preferred) * 2 + runs;
}

static void probe_toolkits(const struct cuda_query *query, struct cuda_facts *cuda) {
    AUTO_STRV struct strv paths = {0};
    strv_extend(&paths, query->more_toolkits->items);
    FOREACH_IN(name, rootfs_names(query->rootfs, "/usr/local"))
        if (release_of(after_prefix(name, "cuda-")).parts && paths.count < 32)
            strv_format(&paths, "/usr/local/%s", name);
    strv_add(&paths, DEFAULT_LINK);
    STRV_FOREACH(path, paths)
        add_toolkit(query, cuda, *path);
}

static void choose_toolkit(const struct cuda_query *query, struct cuda_facts *cuda) {
    AUTO_FREE char *link = rootfs_symlink(query->rootfs, DEFAULT_LINK);
    const char *default_path = query->more_toolkits->count ? query->more_toolkits->items[0] : DEFAULT_LINK;
    const struct toolkit *preferred = find_toolkit(query->rootfs, cuda, default_path);
    cuda->default_link = preferred ? LINK_GOOD : link ? LINK_DANGLING : LINK_MISSING;
    VEC_FOREACH(toolkit, cuda->toolkits) {
        if (query->toolkit.parts && version_compare(toolkit->version, query->toolkit) != 0)
            continue;
        int lead = cuda->chosen ? merit(cuda, toolkit, preferred) - merit(cuda, cuda->chosen, preferred) : 1;
        if (lead > 0 || (lead == 0 && version_compare(toolkit->version, cuda->chosen->version) > 0))
            cuda->chosen = toolkit;
    }
}

/* From CUDA 13 the plain package is for the other driver. */
static bool takes_orin_compat(const struct board_facts *board, struct version toolkit) {
    return toolkit.major >= 13 && streq(board->soc, "tegra234");
}

/* JetPack 4 takes no compat package, and later releases take a range each. */
static bool accepts_compat(const struct board_facts *board, struct version toolkit) {
    int release = toolkit.major * 100 + toolkit.minor;
    if (!board->l4t.parts || board->l4t.major > 36 || (board->l4t.major == 36 && takes_orin_compat(board, toolkit)))
        return true;
    if (board->l4t.major == 36)
        return release >= 1204 && release <= 1209;
    return board->l4t.major >= 34 && release >= 1108 && release <= 1202;
}

void cuda_probe(const struct cuda_query *query, const struct board_facts *board, struct cuda_facts *cuda) {
    *cuda = (struct cuda_facts){.driver = board->driver};
    cuda->libraries = driver_probe(query->rootfs, query->library_path, board);
    probe_toolkits(query, cuda);
    VEC_FOREACH(toolkit, cuda->toolkits) {
        toolkit->compat_accepted = accepts_compat(board, toolkit->version);
        bool orin = takes_orin_compat(board, toolkit->version);
        AUTO_FREE char *folder = path_under(toolkit->path, orin ? "compat_orin" : "compat");
        toolkit->compat_package = orin ? "cuda-compat-orin" : "cuda-compat";
        const char *name = driver_has_file(query->rootfs, folder, "libcuda.so.1") ? "libcuda.so.1" : "libcuda.so.1.1";
        if (cuda->driver.parts && version_compare(toolkit->version, cuda->driver) > 0 && toolkit->compat_accepted &&
            driver_has_file(query->rootfs, folder, name)) {
            bool misfits = driver_file_misfit(query->rootfs, UNDER(folder, name), board);
            *(misfits ? &toolkit->wrong_compat : &toolkit->compat) = TAKE(folder);
        }
        toolkit->for_servers = board_has_nvgpu(board) && toolkit->version.major < 13 &&
                               rootfs_has(query->rootfs, UNDER(toolkit->path, "targets/sbsa-linux")) &&
                               !rootfs_has(query->rootfs, UNDER(toolkit->path, "targets/aarch64-linux"));
    }
    choose_toolkit(query, cuda);

    if (cuda->chosen) {
        AUTO_FREE char *folder = cuda->libraries.libcuda ? path_folder(cuda->libraries.libcuda) : NULL;
        AUTO_FREE char *used = NULL;
        AUTO_FREE char *compat = NULL;
        if (folder && cuda->chosen->compat && rootfs_walk(query->rootfs, folder, NULL, NULL, &used) == 0)
            rootfs_walk(query->rootfs, cuda->chosen->compat, NULL, NULL, &compat);
        cuda->compat_in_use = streq(used, compat);
        if (!cuda->libraries.backend && cuda->chosen->compat &&
            driver_has_file(query->rootfs, cuda->chosen->compat, "libcudadebugger.so.1"))
            cuda->libraries.backend = path_under(cuda->chosen->compat, "libcudadebugger.so.1");
        cuda->server = &cuda->chosen->server;
    }
    if (query->gdbserver)
        cuda_use_server(query, cuda);
}

void cuda_use_server(const struct cuda_query *query, struct cuda_facts *cuda) {
    cuda->configured.path = xstrdup(query->gdbserver);
    probe_server(query, &cuda->configured);
    cuda->server = &cuda->configured;
}

bool cuda_has_driver(const struct cuda_facts *cuda) {
    return cuda->libraries.libcuda && cuda->libraries.state != LIBCUDA_EMPTY;
}

static void server_free(struct server_facts *server) {
    FREE_ALL(server->path, server->failure);
}

void cuda_free(struct cuda_facts *cuda) {
    VEC_FOREACH(toolkit, cuda->toolkits) {
        FREE_ALL(toolkit->path, toolkit->garbled, toolkit->compat, toolkit->wrong_compat);
        server_free(&toolkit->server);
    }
    free(cuda->toolkits.items);
    driver_free(&cuda->libraries);
    server_free(&cuda->configured);
    *cuda = (struct cuda_facts){0};
}
