/* Users and groups: from the name service when rootfs is null, else from the rootfs's etc/passwd and etc/group. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

typedef VEC(gid_t) gid_list;
bool gids_contain(const gid_list *list, gid_t gid);
/* Keeps each once. */
void gids_add(gid_list *list, gid_t gid);

/* What the kernel judges access by. The groups include the primary one. */
struct identity {
    uid_t uid;
    gid_t gid;
    gid_list groups;
};
/* A copy with more groups; `more` may be null. */
struct identity identity_with(const struct identity *identity, const gid_list *more);
struct identity identity_of_self(void);
/* For root: takes on the identity for good. False when that failed, and the caller must then exit. */
bool identity_assume(const struct identity *identity);
/* The same, as the last step of a spawn(). */
bool identity_become(const void *identity);
void identity_free(struct identity *identity);
#define AUTO_IDENTITY CLEANUP(identity_free)

/* From now on a null rootfs means this machine's files alone. The name service loads code from the file system. */
void accounts_shun_name_service(void);

struct account {
    char *name, *home, *shell;
    struct identity identity;
};
/* By name, or by uid when the name is null. False when there is no such account. */
bool account_find(const char *rootfs, const char *name, uid_t uid, struct account *account);
/* The account behind a token. Its sessions run on this machine, so one that a simulated board lacks still counts. */
bool account_for_token(const char *rootfs, const char *name, struct account *account);
void account_free(struct account *account);
#define AUTO_ACCOUNT CLEANUP(account_free)

/* Null when the id has no name. */
char *group_name(const char *rootfs, gid_t gid);
#define NO_GROUP ((gid_t)-1)
gid_t group_id(const char *rootfs, const char *name);
