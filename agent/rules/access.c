#include "rules/access.h"

#include <unistd.h>

static bool covers(unsigned permissions, unsigned wanted) {
    return (permissions & wanted) == wanted;
}

bool access_to_inode(const struct inode_facts *inode, const struct identity *who, unsigned wanted) {
    unsigned mask = inode->mode >> 3 & 7;
    if (who->uid == 0)
        return true;
    if (who->uid == inode->uid)
        return covers(inode->mode >> 6, wanted);
    /* The kernel does not look at an ACL whose mask is empty. */
    if (!inode->acl.count || !mask)
        return covers(gids_contain(&who->groups, inode->gid) ? mask : inode->mode, wanted);

    VEC_FOREACH(rule, inode->acl)
        if (rule->kind == RULE_USER && rule->id == who->uid)
            return covers(rule->permissions & mask, wanted);
    /* One group must grant all that is wanted, and a member of any listed group does not count as "other". */
    bool member = false;
    VEC_FOREACH(rule, inode->acl)
        if (rule->kind != RULE_USER && gids_contain(&who->groups, rule->id)) {
            if (covers(rule->permissions & mask, wanted))
                return true;
            member = true;
        }
    return !member && covers(inode->mode, wanted);
}

const struct inode_facts *access_obstacle(const struct path_facts *path, const struct identity *who, unsigned wanted) {
    VEC_FOREACH(step, path->steps)
        if (!access_to_inode(step, who, step == permissions_target(path) ? wanted : X_OK))
            return step;
    return NULL;
}

bool node_in_set(const struct gpu_node *node, enum node_set set) {
    return set & (node->debug ? NODES_DEBUG : NODES_CUDA);
}

static const struct inode_facts *node_obstacle(const struct gpu_node *node, const struct identity *who) {
    return permissions_missing(&node->file) ? NULL : access_obstacle(&node->file, who, node->wanted);
}

static const struct gpu_node *first_closed(const struct gpu_facts *gpu, enum node_set set, const struct identity *who,
                                           const gid_list *more) {
    AUTO_IDENTITY struct identity trial = identity_with(who, more);
    VEC_FOREACH(node, gpu->nodes)
        if (node_in_set(node, set) && node_obstacle(node, &trial))
            return node;
    return NULL;
}

/* Adds one group that gets past what keeps `who` from the node. Only a group that the obstacle names is tried. */
static bool add_opening_group(const struct gpu_node *node, const struct identity *who, gid_list *groups) {
    AUTO_IDENTITY struct identity so_far = identity_with(who, groups);
    const struct inode_facts *obstacle = node_obstacle(node, &so_far);
    unsigned wanted = obstacle == permissions_target(&node->file) ? node->wanted : X_OK;
    for (size_t i = 0; obstacle && i <= obstacle->acl.count; i++) {
        if (i > 0 && obstacle->acl.items[i - 1].kind != RULE_GROUP)
            continue;
        gid_t candidate = i == 0 ? obstacle->gid : obstacle->acl.items[i - 1].id;
        AUTO_IDENTITY struct identity trial = identity_with(&so_far, &(gid_list){&candidate, 1});
        if (candidate != 0 && access_to_inode(obstacle, &trial, wanted)) {
            gids_add(groups, candidate);
            return true;
        }
    }
    return false;
}

static void drop_spare_groups(const struct gpu_facts *gpu, enum node_set set, const struct identity *who,
                              gid_list *groups) {
    for (size_t i = groups->count; i-- > 0;) {
        gid_t tried = groups->items[i];
        groups->items[i] = groups->items[--groups->count];
        if (first_closed(gpu, set, who, groups)) {
            groups->items[groups->count++] = groups->items[i];
            groups->items[i] = tried;
        }
    }
}

struct need need_for_gpu(const struct gpu_facts *gpu, enum node_set set, const struct identity *who) {
    struct need need = {.certain = gpu->layout != GPU_NONE && !gpu->asleep};
    VEC_FOREACH(node, gpu->nodes)
        if (node_in_set(node, set) && node->file.error && !permissions_missing(&node->file))
            need.certain = false;

    for (const struct gpu_node *node = NULL; (node = first_closed(gpu, set, who, &need.groups));) {
        need.reason = node;
        need.level = NEED_GROUPS;
        if (!add_opening_group(node, who, &need.groups)) {
            need_free(&need);
            need.level = NEED_ROOT;
            return need;
        }
    }
    drop_spare_groups(gpu, set, who, &need.groups);
    return need;
}

void need_free(struct need *need) {
    free(need->groups.items);
    need->groups = (gid_list){0};
}

const char *attach_obstacle(const struct process *target, const struct identity *who, int yama) {
    if (who->uid == 0)
        return NULL;
    if (target->identity.uid != who->uid)
        return "the process belongs to another account";
    if (target->identity.gid != who->gid || target->guarded)
        return "the process has changed its identity or holds capabilities";
    return yama != 0 ? "Yama lets only root attach to a running process" : NULL;
}
