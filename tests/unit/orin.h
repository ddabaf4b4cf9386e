/* The facts of a board, written out. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "rules/rules.h"

enum { VIDEO = 44, DEBUG = 980 };
#define V(major, minor) ((struct version){2, major, minor, 0})

/* A healthy Orin with one ordinary node, the debug node, and a user in both their groups. */
struct bench {
    struct facts facts;
    struct inode_facts inodes[2], tmp;
    struct gpu_node nodes[2];
    struct toolkit toolkit;
    gid_t groups[2];
    struct findings findings;
};

static inline void bench_init(struct bench *bench) {
    *bench = (struct bench){
        .inodes = {{"/dev/ctrl", 0, VIDEO, S_IFCHR | 0660}, {"/dev/dbg", 0, DEBUG, S_IFCHR | 0660}},
        .tmp = {"/tmp", 0, 0, S_IFDIR | 01777},
        .toolkit = {"/usr/local/cuda-12.6", V(12, 6), .server = {"server", SERVER_STARTS, NULL, V(12, 6)}},
        .groups = {VIDEO, DEBUG}};
    for (int i = 0; i < 2; i++)
        bench->nodes[i] = (struct gpu_node){{bench->inodes[i].path, 0, {&bench->inodes[i], 1}}, R_OK | W_OK, i == 1};
    bench->facts =
        (struct facts){.subject = {.user = "nvidia", .identity = {1000, 1000, {bench->groups, 2}}},
                       .board = {.soc = "tegra234", .sm = 87, .l4t = {3, 36, 4, 3}, .driver = V(12, 6), .apt = true},
                       .gpu = {.layout = GPU_NVGPU, .nodes = {bench->nodes, 2}},
                       .cuda = {.libraries = {.libcuda = "libcuda.so.1", .backend = "libcudadebugger.so.1"},
                                .driver = V(12, 6),
                                .toolkits = {&bench->toolkit, 1},
                                .chosen = &bench->toolkit,
                                .server = &bench->toolkit.server},
                       .system = {.processes_seen = true,
                                  .cpus_offline = "",
                                  .crashes = {HANDLER_SYSTEMD, .stores_cores = true, .journal_lasts = true},
                                  .tmpdir = {"/tmp", 0, {&bench->tmp, 1}},
                                  .debugger_folder = {"/tmp/cuda-dbg", -ENOENT}}};
}

static inline void bench_free(struct bench *bench) {
    findings_free(&bench->findings);
}
#define BENCH(name) \
    CLEANUP(bench_free) struct bench name; \
    bench_init(&(name))
