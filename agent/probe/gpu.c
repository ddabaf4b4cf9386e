#include "probe/gpu.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/tree.h"

#define IGPU "/dev/nvgpu/igpu0"

static struct gpu_node *add_node(const char *root, struct gpu_facts *gpu, const char *path) {
    struct gpu_node *node = VEC_ADD(gpu->nodes);
    *node = (struct gpu_node){.file = permissions_probe(root, path), .wanted = R_OK | W_OK};
    const struct inode_facts *inode = permissions_target(&node->file);
    if (inode && !S_ISCHR(inode->mode))
        node->file.error = -ENOENT;
    return node;
}

/* Adds the nodes named PREFIX and a number, at most `most`. With none there, adds `usual`, to show as missing. */
static void add_numbered(const char *root, struct gpu_facts *gpu, const char *prefix, const char *usual, size_t most) {
    AUTO_FREE char *folder = path_folder(prefix);
    AUTO_STRV struct strv names = {0};
    size_t before = gpu->nodes.count;
    tree_list(root, folder, &names);
    STRV_FOREACH(name, names) {
        const char *number = after_prefix(*name, path_name(prefix));
        AUTO_FREE char *path = path_under(folder, *name);
        if (number && isdigit((unsigned char)*number) && gpu->nodes.count - before < most)
            add_node(root, gpu, path);
    }
    if (gpu->nodes.count == before)
        add_node(root, gpu, usual);
}

/* True too when it may be there, behind a folder that we cannot search. */
static bool may_have(const char *root, const char *path) {
    struct stat status = {0};
    int r = tree_stat(root, path, &status);
    return r == 0 ? S_ISCHR(status.st_mode) : r == -EACCES;
}

static enum gpu_layout find_layout(const char *root, const struct board_facts *board) {
    if (may_have(root, IGPU "/power") || may_have(root, IGPU "/ctrl"))
        return GPU_NVGPU;
    /* From R34 the old names still exist, but libcuda does not use them. */
    if (board->l4t.major < 34 && (may_have(root, "/dev/nvhost-gpu") || may_have(root, "/dev/nvhost-ctrl-gpu")))
        return GPU_NVHOST;
    /* An Orin's display driver makes /dev/nvidiactl too. */
    bool nvgpu_board = board->integrated_nvgpu || (board->l4t.parts && board->l4t.major < 38);
    return !nvgpu_board && may_have(root, "/dev/nvidiactl") ? GPU_PCI : GPU_NONE;
}

static void add_all(const char *root, struct gpu_facts *gpu, const char *paths) {
    AUTO_STRV struct strv list = {0};
    strv_split(&list, paths, " ");
    STRV_FOREACH(path, list)
        add_node(root, gpu, *path);
}

struct gpu_facts gpu_probe(const char *root, const struct board_facts *board) {
    struct gpu_facts gpu = {.layout = find_layout(root, board)};
    struct stat status;
    if (tree_stat(root, "/dev/null", &status) == -EACCES)
        return (struct gpu_facts){.error = -EACCES};
    if (gpu.layout != GPU_NONE && (gpu.layout != GPU_PCI || board_is_jetson(board)))
        add_node(root, &gpu, "/dev/nvmap")->wanted = R_OK;

    if (gpu.layout == GPU_NVHOST) {
        add_all(root, &gpu, "/dev/nvhost-ctrl /dev/nvhost-gpu /dev/nvhost-ctrl-gpu /dev/nvhost-as-gpu");
        add_node(root, &gpu, "/dev/nvhost-dbg-gpu")->debug = true;
    } else if (gpu.layout == GPU_NVGPU) {
        gpu.asleep = !may_have(root, IGPU "/ctrl");
        add_all(root, &gpu, IGPU "/power " IGPU "/ctrl " IGPU "/as " IGPU "/channel " IGPU "/tsg");
        if (board->l4t.parts ? board->l4t.major < 36 : may_have(root, "/dev/nvhost-ctrl"))
            add_node(root, &gpu, "/dev/nvhost-ctrl");
        else
            add_numbered(root, &gpu, "/dev/dri/renderD", "/dev/dri/renderD128", 8);
        add_node(root, &gpu, IGPU "/dbg")->debug = true;
    } else if (gpu.layout == GPU_PCI) {
        add_node(root, &gpu, "/dev/nvidiactl");
        add_numbered(root, &gpu, "/dev/nvidia", "/dev/nvidia0", 1);
    }
    return gpu;
}

void gpu_free(struct gpu_facts *gpu) {
    VEC_FOREACH(node, gpu->nodes)
        permissions_free(&node->file);
    free(gpu->nodes.items);
    *gpu = (struct gpu_facts){0};
}

const struct gpu_node *gpu_debug_node(const struct gpu_facts *gpu) {
    VEC_FOREACH(node, gpu->nodes)
        if (node->debug)
            return node;
    return NULL;
}
