/* All that decides who may open a path. The file itself is never opened: that would power the GPU up. */
#pragma once

#include <sys/stat.h>

#include "base/memory.h"

struct acl_rule {
    enum { RULE_USER, RULE_OWNING_GROUP, RULE_GROUP } kind;
    unsigned id;
    unsigned permissions; /* R_OK, W_OK and X_OK, before the mask */
};

struct inode_facts {
    char *path;
    uid_t uid;
    gid_t gid;
    mode_t mode; /* with an ACL, the group's bits are its mask */
    VEC(struct acl_rule) acl;
};

struct path_facts {
    char *path;
    int error;                     /* a negative errno: why the walk ended early */
    VEC(struct inode_facts) steps; /* the folders on the way and, without an error, the file */
};

struct path_facts permissions_probe(const char *rootfs, const char *path);
void permissions_free(struct path_facts *facts);
/* The file itself, or null when it was not reached. */
const struct inode_facts *permissions_target(const struct path_facts *facts);
bool permissions_missing(const struct path_facts *facts);
