#include "store.h"

#include <errno.h>
#include <string.h>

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

static uint64_t size_of(const char *path, unsigned depth) {
    struct stat status;
    AUTO_STRV struct strv names = {0};
    if (lstat(path, &status) < 0 || depth > 256)
        return 0;
    uint64_t size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    if (S_ISDIR(status.st_mode))
        folder_list(path, &names);
    STRV_FOREACH(name, names) {
        AUTO_FREE char *child = path_under(path, *name);
        size += size_of(child, depth + 1);
    }
    return size;
}

uint64_t store_size(const char *path) {
    return size_of(path, 0);
}

uint64_t store_content_size(const char *tree) {
    AUTO_STRV struct strv names = folder_names(tree);
    uint64_t size = 0;
    STRV_FOREACH(name, names) {
        AUTO_FREE char *path = path_under(tree, *name);
        if (!streq(*name, LABEL_NAME) && !streq(*name, RECORD_NAME) && !streq(*name, RUNS_NAME))
            size += store_size(path);
    }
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
