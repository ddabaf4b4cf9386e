/* Who may open what, decided as the kernel decides it, and the least privilege that opens the GPU. */
#pragma once

#include "probe/account.h"
#include "probe/gpu.h"
#include "probe/process.h"

/* `wanted` is of R_OK, W_OK and X_OK. */
bool access_to_inode(const struct inode_facts *inode, const struct identity *who, unsigned wanted);
/* The first folder or file on the path that refuses, or null. Steps that were not reached refuse nothing. */
const struct inode_facts *access_obstacle(const struct path_facts *path, const struct identity *who, unsigned wanted);

enum node_set { NODES_CUDA = 1, NODES_DEBUG = 2, NODES_ALL = 3 };
bool node_in_set(const struct gpu_node *node, enum node_set set);

struct need {
    enum { NEED_NONE, NEED_GROUPS, NEED_ROOT } level;
    gid_list groups;               /* for NEED_GROUPS: none to spare, and never group 0 */
    const struct gpu_node *reason; /* a node that takes this level */
    bool certain;                  /* false while nodes are hidden from us, or still to come */
};
/* What `who` lacks to open the nodes that exist. */
struct need need_for_gpu(const struct gpu_facts *gpu, enum node_set set, const struct identity *who);
void need_free(struct need *need);
#define AUTO_NEED CLEANUP(need_free)

/* Why only root may attach to the target, or null when `who` may. */
const char *attach_obstacle(const struct process *target, const struct identity *who, int yama);
