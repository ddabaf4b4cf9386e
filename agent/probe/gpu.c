#include "probe/gpu.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

#define IGPU "/dev/nvgpu/igpu0"

static struct gpu_node *add_node(const char *rootfs, struct gpu_facts *gpu, const char *path) {
    struct gpu_node *node = VEC_ADD(gpu->nodes);
    *node = (struct gpu_node){.file = permissions_probe(rootfs, path), .wanted = R_OK | W_OK};
    const struct inode_facts *inode = permissions_target(&node->file);
    struct stat status;
    node->driverless =
        inode && S_ISCHR(inode->mode) && rootfs_stat(rootfs, path, &status) == 0 && !major(status.st_rdev);
    if (inode && (!S_ISCHR(inode->mode) || node->driverless))
        node->file.error = -ENOENT;
    return node;
}

/* Adds the nodes named PREFIX and a number, at most `most`. With none there, adds `usual`, to show as missing. */
static void add_numbered(const char *rootfs, struct gpu_facts *gpu, const char *prefix, const char *usual,
                         size_t most) {
    AUTO_FREE char *folder = path_folder(prefix);
    size_t before = gpu->nodes.count;
    FOREACH_IN(name, rootfs_names(rootfs, folder)) {
        const char *number = after_prefix(name, basename(prefix));
        if (number && isdigit((unsigned char)*number) && gpu->nodes.count - before < most)
            add_node(rootfs, gpu, UNDER(folder, name));
    }
    if (gpu->nodes.count == before)
        add_node(rootfs, gpu, usual);
}

/* True too when it may be there, behind a folder that we cannot search. */
static bool may_have(const char *rootfs, const char *path) {
    struct stat status = {0};
    int r = rootfs_stat(rootfs, path, &status);
    return r == 0 ? S_ISCHR(status.st_mode) : r == -EACCES;
}

static enum gpu_layout find_layout(const char *rootfs, const struct board_facts *board) {
    if (may_have(rootfs, IGPU "/power") || may_have(rootfs, IGPU "/ctrl"))
        return GPU_NVGPU;
    /* From R34 the old names still exist, but libcuda does not use them. */
    if (board->l4t.major < 34 && (may_have(rootfs, "/dev/nvhost-gpu") || may_have(rootfs, "/dev/nvhost-ctrl-gpu")))
        return GPU_NVHOST;
    /* An Orin's display driver makes /dev/nvidiactl too. */
    return !board_has_nvgpu(board) && may_have(rootfs, "/dev/nvidiactl") ? GPU_PCI : GPU_NONE;
}

static void add_all(const char *rootfs, struct gpu_facts *gpu, const char *paths) {
    FOREACH_IN(path, strv_of(paths, " "))
        add_node(rootfs, gpu, path);
}

/* Most accounts may not read that log. Each read of the device gives one record. */
static char *find_failure(const char *rootfs) {
    enum { LOG_LIMIT = 8 << 20 };
    AUTO_FREE char *real = NULL;
    AUTO_BUFFER struct buffer log = {0};
    AUTO_CLOSE int fd =
        rootfs_locate(rootfs, "/dev/kmsg", &real) == 0 ? open(real, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    while (fd >= 0 && log.length < LOG_LIMIT && buffer_read(&log, fd) > 0)
        continue;
    char *failure = NULL;
    FOREACH_IN(line, strv_of(log.data, "\n"))
        if (strstr(line, "nvgpu") && (strstr(line, "ACR bootstrap failed") || strstr(line, "ucode loading failed") ||
                                      (strstr(line, "finalize_poweron") && strstr(line, "[ERR]"))))
            replace(&failure, printable(strchr(line, ';') ? strchr(line, ';') + 1 : line));
    return failure;
}

/* The kernel also looks in /lib/firmware, but on JetPack 7 that has not been enough. */
static void probe_start(const char *rootfs, const struct board_facts *board, struct gpu_facts *gpu) {
    AUTO_FREE char *folder = rootfs_value(rootfs, "/sys/module/firmware_class/parameters/path");
    struct stat status;
    gpu->failure = find_failure(rootfs);
    if (after_prefix(folder, "/") && rootfs_stat(rootfs, folder, &status) == -ENOENT &&
        (gpu->failure || board->l4t.major >= 38 || !rootfs_has(rootfs, "/lib/firmware")))
        gpu->firmware_folder = TAKE(folder);
}

struct gpu_facts gpu_probe(const char *rootfs, const struct board_facts *board) {
    struct gpu_facts gpu = {.layout = find_layout(rootfs, board)};
    struct stat status;
    if (rootfs_stat(rootfs, "/dev/null", &status) == -EACCES)
        return (struct gpu_facts){.error = -EACCES};
    if (gpu.layout != GPU_NONE && (gpu.layout != GPU_PCI || board_is_jetson(board)))
        add_node(rootfs, &gpu, "/dev/nvmap")->wanted = R_OK;

    if (gpu.layout == GPU_NVHOST) {
        add_all(rootfs, &gpu, "/dev/nvhost-ctrl /dev/nvhost-gpu /dev/nvhost-ctrl-gpu /dev/nvhost-as-gpu");
        add_node(rootfs, &gpu, "/dev/nvhost-dbg-gpu")->debug = true;
    } else if (gpu.layout == GPU_NVGPU) {
        gpu.asleep = !may_have(rootfs, IGPU "/ctrl");
        if (gpu.asleep && !board->container)
            probe_start(rootfs, board, &gpu);
        add_all(rootfs, &gpu, IGPU "/power " IGPU "/ctrl " IGPU "/as " IGPU "/channel " IGPU "/tsg");
        if (board->l4t.parts ? board->l4t.major < 36 : may_have(rootfs, "/dev/nvhost-ctrl"))
            add_node(rootfs, &gpu, "/dev/nvhost-ctrl");
        else
            add_numbered(rootfs, &gpu, "/dev/dri/renderD", "/dev/dri/renderD128", 8);
        add_node(rootfs, &gpu, IGPU "/dbg")->debug = true;
    } else if (gpu.layout == GPU_PCI) {
        add_node(rootfs, &gpu, "/dev/nvidiactl");
        add_numbered(rootfs, &gpu, "/dev/nvidia", "/dev/nvidia0", 1);
        /* On a desktop, the first CUDA program has it made. */
        if (board_is_jetson(board) || may_have(rootfs, "/dev/nvidia-uvm"))
            add_node(rootfs, &gpu, "/dev/nvidia-uvm");
    }
    return gpu;
}

void gpu_free(struct gpu_facts *gpu) {
    VEC_FOREACH(node, gpu->nodes)
        permissions_free(&node->file);
    FREE_ALL(gpu->nodes.items, gpu->firmware_folder, gpu->failure);
    *gpu = (struct gpu_facts){0};
}

const struct gpu_node *gpu_debug_node(const struct gpu_facts *gpu) {
    VEC_FOREACH(node, gpu->nodes)
        if (node->debug)
            return node;
    return NULL;
}
