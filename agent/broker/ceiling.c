#include "ceiling.h"

#include <glob.h>
#include <sys/acl.h>
#include <sys/stat.h>

/* Every node that probe/gpu.c knows, and the folders on the way. */
#define NODES "/dev/{,nvmap,nvhost-*,nvgpu,nvgpu/igpu0,nvgpu/igpu0/*,dri,dri/renderD*,nvidia*}"

static bool names_group(const char *path, gid_t gid) {
    struct stat status;
    bool named = stat(path, &status) == 0 && status.st_gid == gid;
    acl_t acl = acl_get_file(path, ACL_TYPE_ACCESS);
    acl_entry_t entry = NULL;
    acl_tag_t tag = 0;
    for (int which = ACL_FIRST_ENTRY; acl && acl_get_entry(acl, which, &entry) == 1; which = ACL_NEXT_ENTRY) {
        gid_t *id = acl_get_tag_type(entry, &tag) == 0 && tag == ACL_GROUP ? acl_get_qualifier(entry) : NULL;
        named |= id && *id == gid;
        acl_free(id);
    }
    acl_free(acl);
    return named;
}

static bool is_of_gpu(gid_t gid) {
    glob_t nodes = {0};
    bool found = false;
    glob(NODES, GLOB_BRACE | GLOB_NOSORT, NULL, &nodes);
    for (size_t i = 0; gid != 0 && !found && i < nodes.gl_pathc; i++)
        found = names_group(nodes.gl_pathv[i], gid);
    globfree(&nodes);
    return found;
}

bool advice_is_modest(const struct advice *advice, const struct rights *account) {
    const struct rights *rights = &advice->rights;
    gid_list own = {(gid_t *)account->groups, (size_t)account->group_count};
    for (int i = 0; i < rights->group_count; i++)
        if (!gids_contain(&own, rights->groups[i]) && !is_of_gpu(rights->groups[i]))
            return false;
    return rights->uid == account->uid && rights->gid == account->gid && !rights->capabilities &&
           (advice->privilege == PRIVILEGE_USER || advice->privilege == PRIVILEGE_GROUPS);
}
