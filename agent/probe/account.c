#include "probe/account.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/rootfs.h"

bool gids_contain(const gid_list *list, gid_t gid) {
    VEC_FOREACH(item, *list)
        if (*item == gid)
            return true;
    return false;
}

void gids_add(gid_list *list, gid_t gid) {
    if (!gids_contain(list, gid))
        *VEC_ADD(*list) = gid;
}

struct identity identity_with(const struct identity *identity, const gid_list *more) {
    struct identity copy = {.uid = identity->uid, .gid = identity->gid};
    VEC_FOREACH(gid, identity->groups)
        gids_add(&copy.groups, *gid);
    for (size_t i = 0; more && i < more->count; i++)
        gids_add(&copy.groups, more->items[i]);
    return copy;
}

struct identity identity_of_self(void) {
    struct identity self = {.uid = geteuid(), .gid = getegid()};
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *groups = xzalloc((size_t)(count + 1) * sizeof *groups);
    count = getgroups(count, groups);
    gids_add(&self.groups, self.gid);
    for (int i = 0; i < count; i++)
        gids_add(&self.groups, groups[i]);
    return self;
}

bool identity_assume(const struct identity *identity) {
    uid_t uid = identity->uid;
    gid_t gid = identity->gid;
    if (setgroups(identity->groups.count, identity->groups.items) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(uid, uid, uid) < 0)
        return false;
    /* Root must be out of reach now. */
    return getuid() == uid && geteuid() == uid && getegid() == gid && (uid == 0 || (setuid(0) < 0 && seteuid(0) < 0));
}

bool identity_become(const void *identity) {
    return identity_assume(identity);
}

void identity_free(struct identity *identity) {
    free(identity->groups.items);
    identity->groups = (gid_list){0};
}

static bool files_alone;

void accounts_shun_name_service(void) {
    files_alone = true;
}

/* One of the rootfs's tables, as a stream for fgetpwent() and fgetgrent(). */
static FILE *table_open(const char *rootfs, const char *path) {
    AUTO_FREE char *text = NULL;
    FILE *table = rootfs_read(rootfs, path, &text) == 0 ? fmemopen(NULL, strlen(text) + 1, "w+") : NULL;
    if (table && fputs(text, table) >= 0)
        rewind(table);
    return table;
}

static const struct passwd *find_user(const char *rootfs, const char *name, uid_t uid) {
    if (!rootfs && !files_alone)
        return name ? getpwnam(name) : getpwuid(uid);
    AUTO_FILE FILE *table = table_open(rootfs, "/etc/passwd");
    for (struct passwd *user = NULL; table && (user = fgetpwent(table));)
        if (name ? streq(user->pw_name, name) : user->pw_uid == uid)
            return user;
    return NULL;
}

static const struct group *find_group(const char *rootfs, const char *name, gid_t gid) {
    if (!rootfs && !files_alone)
        return name ? getgrnam(name) : getgrgid(gid);
    AUTO_FILE FILE *table = table_open(rootfs, "/etc/group");
    for (struct group *group = NULL; table && (group = fgetgrent(table));)
        if (name ? streq(group->gr_name, name) : group->gr_gid == gid)
            return group;
    return NULL;
}

static void add_granted_groups(const char *rootfs, const char *name, struct identity *identity) {
    gids_add(&identity->groups, identity->gid);
    if (rootfs || files_alone) {
        AUTO_FILE FILE *table = table_open(rootfs, "/etc/group");
        for (struct group *group = NULL; table && (group = fgetgrent(table));)
            for (char **member = group->gr_mem; member && *member; member++)
                if (streq(*member, name))
                    gids_add(&identity->groups, group->gr_gid);
        return;
    }
    int count = 65536; /* the kernel's limit */
    AUTO_FREE gid_t *groups = xzalloc((size_t)count * sizeof *groups);
    count = getgrouplist(name, identity->gid, groups, &count);
    for (int i = 0; i < count; i++)
        gids_add(&identity->groups, groups[i]);
}

bool account_find(const char *rootfs, const char *name, uid_t uid, struct account *account) {
    const struct passwd *user = find_user(rootfs, name, uid);
    if (!user)
        return false;
    *account = (struct account){.name = xstrdup(user->pw_name),
                                .home = xstrdup(user->pw_dir && *user->pw_dir ? user->pw_dir : "/"),
                                .shell = xstrdup(user->pw_shell && *user->pw_shell ? user->pw_shell : "/bin/sh"),
                                .identity = {.uid = user->pw_uid, .gid = user->pw_gid}};
    add_granted_groups(rootfs, account->name, &account->identity);
    return true;
}

bool account_for_token(const char *rootfs, const char *name, struct account *account) {
    return account_find(rootfs, name, 0, account) || (rootfs && account_find(NULL, name, 0, account));
}

void account_free(struct account *account) {
    replace(&account->name, NULL);
    replace(&account->home, NULL);
    replace(&account->shell, NULL);
    identity_free(&account->identity);
}

char *group_name(const char *rootfs, gid_t gid) {
    const struct group *group = find_group(rootfs, NULL, gid);
    return group ? xstrdup(group->gr_name) : NULL;
}

gid_t group_id(const char *rootfs, const char *name) {
    const struct group *group = find_group(rootfs, name, 0);
    return group ? group->gr_gid : NO_GROUP;
}
