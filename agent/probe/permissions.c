#include "probe/permissions.h"

#include <acl/libacl.h>
#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/rootfs.h"

static void add_rule(struct inode_facts *inode, acl_entry_t entry) {
    acl_tag_t tag = 0;
    acl_permset_t set = NULL;
    if (acl_get_tag_type(entry, &tag) < 0 || acl_get_permset(entry, &set) < 0 ||
        (tag != ACL_USER && tag != ACL_GROUP && tag != ACL_GROUP_OBJ))
        return;
    unsigned *id = tag == ACL_GROUP_OBJ ? NULL : acl_get_qualifier(entry);
    *VEC_ADD(inode->acl) = (struct acl_rule){.kind = tag == ACL_USER    ? RULE_USER
                                                     : tag == ACL_GROUP ? RULE_GROUP
                                                                        : RULE_OWNING_GROUP,
                                             .id = id ? *id : inode->gid,
                                             .permissions = (acl_get_perm(set, ACL_READ) ? R_OK : 0) |
                                                            (acl_get_perm(set, ACL_WRITE) ? W_OK : 0) |
                                                            (acl_get_perm(set, ACL_EXECUTE) ? X_OK : 0)};
    if (id)
        acl_free(id);
}

static void add_step(void *context, const char *path, const char *real, const struct stat *status) {
    struct path_facts *facts = context;
    /* The folder that stands for "/" often has the mode that mktemp gave it, which says nothing of the board. */
    if (streq(path, "/") && !streq(real, "/"))
        return;
    struct inode_facts *inode = VEC_ADD(facts->steps);
    *inode = (struct inode_facts){
        .path = xstrdup(path), .uid = status->st_uid, .gid = status->st_gid, .mode = status->st_mode};
    if (acl_extended_file(real) <= 0)
        return;
    acl_t acl = acl_get_file(real, ACL_TYPE_ACCESS);
    if (!acl) {
        facts->error = -EIO;
        return;
    }
    acl_entry_t entry = NULL;
    for (int which = ACL_FIRST_ENTRY; acl_get_entry(acl, which, &entry) == 1; which = ACL_NEXT_ENTRY)
        add_rule(inode, entry);
    acl_free(acl);
}

struct path_facts permissions_probe(const char *rootfs, const char *path) {
    struct path_facts facts = {.path = xstrdup(path)};
    int r = rootfs_walk(rootfs, path, add_step, &facts, NULL);
    if (r < 0)
        facts.error = r;
    return facts;
}

void permissions_free(struct path_facts *facts) {
    VEC_FOREACH(step, facts->steps)
        FREE_ALL(step->path, step->acl.items);
    FREE_ALL(facts->steps.items, facts->path);
    *facts = (struct path_facts){0};
}

const struct inode_facts *permissions_target(const struct path_facts *facts) {
    return facts->error || !facts->steps.count ? NULL : &facts->steps.items[facts->steps.count - 1];
}

bool permissions_missing(const struct path_facts *facts) {
    return facts->error == -ENOENT || facts->error == -ENOTDIR || facts->error == -ELOOP;
}
