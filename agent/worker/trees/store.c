#include "store.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "label.h"
#include "record.h"

/* In a container the job is its account already. */
bool store_act_as_account(const struct worker *worker) {
    const struct identity *account = &worker->account.identity;
    return !worker->place.store && act_as_owner(&(struct stat){.st_uid = account->uid, .st_gid = account->gid});
}

int store_folder(const struct worker *worker, const char *kind, char **path) {
    struct stat status;
    uid_t uid = worker->place.store || geteuid() != 0 ? geteuid() : worker->account.identity.uid;
    /* A service account has no home. */
    bool at_home = !worker->place.store && stat(worker->account.home, &status) == 0 && status.st_uid == uid &&
                   !streq(worker->account.home, "/");
    *path = at_home               ? xformat("%s/.cache/jetson-debug/%s", worker->account.home, kind)
            : worker->place.store ? xformat("%s/%s-%u", worker->place.store, kind, worker->place.store_user)
                                  : xformat("/var/tmp/jetson-debug-%s-%u", kind, uid);
    int r = folder_make(*path, 0700);
    if (r == 0 && !at_home && (lstat(*path, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != uid))
        return -EPERM;
    return r;
}

struct strv store_holdings(const struct worker *worker) {
    struct strv paths = {0};
    FOREACH_IN(kind, strv_of("trees uploads", " ")) {
        AUTO_FREE char *top = NULL;
        FOREACH_IN(path, store_folder(worker, kind, &top) == 0 ? folder_paths(top) : (struct strv){0})
            strv_add(&paths, path);
    }
    return paths;
}

bool store_is_upload(const char *holding) {
    return strstr(basename(FOLDER_OF(holding)), "uploads") != NULL;
}

/* Its files may have any name, so its owner is an attribute, and the folder's time says when it was last used. */
json_t *store_label(const char *holding) {
    char owner[128] = "";
    struct stat status;
    if (!store_is_upload(holding) || lstat(holding, &status) < 0)
        return label_read(holding);
    getxattr(holding, OWNER_ATTRIBUTE, owner, sizeof owner - 1);
    return json_pack("{sosIsI}", "owner", json_text(owner), "used", (json_int_t)status.st_mtime, "size",
                     (json_int_t)store_size(holding));
}

int store_lock_idle(const char *holding) {
    return store_is_upload(holding) ? folder_lock(holding, LOCK_EX | LOCK_NB) : runs_lock_idle(holding);
}

/* No path that is too long for the system is walked, so the depth has a limit. */
uint64_t store_size(const char *path) {
    struct stat status = {0};
    uint64_t size = lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    FOREACH_IN(child, S_ISDIR(status.st_mode) ? folder_paths(path) : (struct strv){0})
        size += store_size(child);
    return size;
}

uint64_t store_content_size(const char *holding) {
    uint64_t size = 0;
    FOREACH_IN(path, folder_paths(holding))
        if (!is_one_of(basename(path), LABEL_NAME " " RECORD_NAME " " RUNS_NAME) || store_is_upload(holding))
            size += store_size(path);
    return size;
}

bool store_enter(const struct worker *worker, struct run_hold *hold) {
    const char *tree = worker->asked->tree;
    return !tree || runs_enter(hold, tree, worker->asked->run) ||
           REFUSED("busy", NULL, "The files that were sent for this run are no longer held for it. Try again");
}

int store_refuse(const char *path, int error) {
    if (error == -ENOSPC || error == -EDQUOT)
        return worker_refuse("disk-full", NULL,
                             "The board's disk is full, so %s was not stored. Free some space there; "
                             "'jetson-debug files' shows what is ours",
                             path);
    return worker_refuse("not-ready", NULL, "Cannot store %s: %s", path, strerror(-error));
}
