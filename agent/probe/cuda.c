#include "probe/cuda.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/loader.h"
#include "probe/rootfs.h"

#define DEFAULT_LINK "/usr/local/cuda"

/* Where the releases keep the driver, whether or not the loader has been told. */
static const char driver_folders[] = "/usr/lib/aarch64-linux-gnu/nvidia:/usr/lib/aarch64-linux-gnu/tegra:"
                                     "/opt/nvidia/l4t-gpu-libs/nvgpu:/opt/nvidia/l4t-gpu-libs/openrm:"
                                     "/usr/lib/aarch64-linux-gnu:/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib";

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

/* An image that is run without NVIDIA's runtime has empty files where the driver would be mounted. */
static bool has_content(const char *rootfs, const char *path) {
    struct stat status = {0};
    return rootfs_stat(rootfs, path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

static bool has_file_in(const char *rootfs, const char *folder, const char *name) {
    return has_content(rootfs, UNDER(folder, name));
}

/* An image for running programs has the library alone, without the name that the linker wants. */
static bool has_runtime(const char *rootfs, const char *path, struct version version) {
    AUTO_FREE char *by_major = xformat("lib64/libcudart.so.%d", version.major);
    AUTO_FREE char *by_release = xformat("%s.%d", by_major, version.major == 11 ? 0 : version.minor);
    return has_file_in(rootfs, path, "lib64/libcudart.so") ||
           (rootfs_is_container(rootfs) &&
            (has_file_in(rootfs, path, by_major) || has_file_in(rootfs, path, by_release)));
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
    if (!described && toolkit.server.state == SERVER_MISSING && !has_file_in(query->rootfs, path, "bin/nvcc") &&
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

static char *find_driver_library(const struct loader *loader, const char *name, bool *unlisted) {
    char *path = loader_find(loader, name, NULL, NULL, 0);
    FOREACH_IN(folder, strv_of(driver_folders, ":"))
        if (!path && has_file_in(loader->rootfs, folder, name)) {
            path = path_under(folder, name);
            if (unlisted)
                *unlisted = loader->cache.length > 0;
        }
    return path;
}

static void probe_driver(const struct cuda_query *query, struct cuda_facts *cuda) {
    AUTO_LOADER struct loader loader = loader_open(query->rootfs, query->library_path, "/");
    bool unlisted = false;
    cuda->backend = find_driver_library(&loader, "libcudadebugger.so.1", NULL);
    if (cuda->backend && !has_content(query->rootfs, cuda->backend))
        replace(&cuda->backend, NULL);
    cuda->libcuda = find_driver_library(&loader, "libcuda.so.1", &unlisted);
    if (!cuda->libcuda)
        return;

    AUTO_IMAGE struct image image = {0};
    image_read(rootfs_open(query->rootfs, cuda->libcuda, NULL), cuda->libcuda, false, &image);
    if (loader_is_stub(query->rootfs, cuda->libcuda)) {
        cuda->libcuda_state = LIBCUDA_STUB;
        cuda->stub_entry = loader_entry_for(&loader, FOLDER_OF(cuda->libcuda));
    } else if (!has_content(query->rootfs, cuda->libcuda)) {
        cuda->libcuda_state = LIBCUDA_EMPTY;
    } else if (image.state == IMAGE_GARBLED || image.state == IMAGE_UNREADABLE) {
        cuda->libcuda_state = LIBCUDA_GARBLED;
    } else if (image.state != IMAGE_SOUND && !query->rootfs) {
        cuda->libcuda_state = LIBCUDA_NOT_ELF;
    } else if (unlisted) {
        cuda->libcuda_state = LIBCUDA_UNLISTED;
    }

    /* The compiler for PTX is opened at run time, and comes in another package. */
    strv_add(&image.needed, "libnvidia-ptxjitcompiler.so.1");
    STRV_FOREACH(name, image.needed) {
        AUTO_FREE char *path = find_driver_library(&loader, *name, NULL);
        if (!path || !has_content(query->rootfs, path))
            strv_add(&cuda->libcuda_lacks, *name);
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
    probe_driver(query, cuda);
    probe_toolkits(query, cuda);
    VEC_FOREACH(toolkit, cuda->toolkits) {
        toolkit->compat_accepted = accepts_compat(board, toolkit->version);
        bool orin = takes_orin_compat(board, toolkit->version);
        AUTO_FREE char *folder = path_under(toolkit->path, orin ? "compat_orin" : "compat");
        toolkit->compat_package = orin ? "cuda-compat-orin" : "cuda-compat";
        if (cuda->driver.parts && version_compare(toolkit->version, cuda->driver) > 0 && toolkit->compat_accepted &&
            (has_file_in(query->rootfs, folder, "libcuda.so.1") ||
             has_file_in(query->rootfs, folder, "libcuda.so.1.1")))
            toolkit->compat = TAKE(folder);
    }
    choose_toolkit(query, cuda);

    if (cuda->chosen) {
        AUTO_FREE char *folder = cuda->libcuda ? path_folder(cuda->libcuda) : NULL;
        AUTO_FREE char *used = NULL;
        AUTO_FREE char *compat = NULL;
        if (folder && cuda->chosen->compat && rootfs_walk(query->rootfs, folder, NULL, NULL, &used) == 0)
            rootfs_walk(query->rootfs, cuda->chosen->compat, NULL, NULL, &compat);
        cuda->compat_in_use = streq(used, compat);
        if (!cuda->backend && cuda->chosen->compat &&
            has_file_in(query->rootfs, cuda->chosen->compat, "libcudadebugger.so.1"))
            cuda->backend = path_under(cuda->chosen->compat, "libcudadebugger.so.1");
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
    return cuda->libcuda && cuda->libcuda_state != LIBCUDA_EMPTY;
}

static void server_free(struct server_facts *server) {
    FREE_ALL(server->path, server->failure);
}

void cuda_free(struct cuda_facts *cuda) {
    VEC_FOREACH(toolkit, cuda->toolkits) {
        FREE_ALL(toolkit->path, toolkit->garbled, toolkit->compat);
        server_free(&toolkit->server);
    }
    FREE_ALL(cuda->toolkits.items, cuda->libcuda, cuda->backend, cuda->stub_entry);
    strv_free(&cuda->libcuda_lacks);
    server_free(&cuda->configured);
    *cuda = (struct cuda_facts){0};
}
