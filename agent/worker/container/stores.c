#include "stores.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/capabilities.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "worker/trees/quota.h"
#include "worker/trees/store.h"

enum { SHORT_ID = 12, ANSWER_LIMIT = 1 << 20 };

/* One user's part of a store. */
struct shelf {
    char *id, *store;
    uid_t user; /* by the container's own number */
    struct stat status;
};
typedef VEC(struct shelf) shelf_list;

static void shelves_free(shelf_list *shelves) {
    VEC_FOREACH(shelf, *shelves)
        FREE_ALL(shelf->id, shelf->store);
    free(shelves->items);
}

static void add_shelves(shelf_list *shelves, const char *id, const char *account) {
    AUTO_FREE char *store = xformat(STORES "/%s/%s", id, account);
    FOREACH_IN(name, folder_names(store)) {
        struct stat status;
        uint64_t user = 0;
        if (parse_number(after_prefix(name, "trees-"), UINT32_MAX, &user) && lstat(UNDER(store, name), &status) == 0 &&
            S_ISDIR(status.st_mode))
            *VEC_ADD(*shelves) = (struct shelf){xstrdup(id), xstrdup(store), (uid_t)user, status};
    }
}

static json_t *read_about(const char *id) {
    json_t *about = NULL;
    json_read_file(PATH(STORES "/%s/" STORE_ABOUT, id), 65536, &about);
    return about;
}

static bool shut_in(struct worker *worker, const struct shelf *shelf) {
    gid_t gid = shelf->status.st_gid;
    accounts_shun_name_service();
    digest_load();
    worker->place.store = "";
    worker->place.store_user = shelf->user;
    return chroot(shelf->store) == 0 && chdir("/") == 0 &&
           identity_assume(&(struct identity){shelf->status.st_uid, gid, {&gid, 1}}) && capabilities_set(0, 0, 0) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

static json_t *visit_in_child(const struct worker *worker, const struct shelf *shelf, store_visitor visit,
                              const void *context) {
    AUTO_BUFFER struct buffer answer = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    AUTO_CLOSE int ours = ends[0];
    pid_t child = fork();
    if (child == 0) {
        struct worker inside = *worker;
        close(AGENT_FD);
        char *text = shut_in(&inside, shelf) ? json_dumps(visit(&inside, context), JSON_COMPACT) : NULL;
        _exit(!text || write_all(ends[1], text, strlen(text)) < 0);
    }
    close(ends[1]);
    while (answer.length < ANSWER_LIMIT && buffer_read(&answer, ours) > 0)
        continue;
    closep(&ours);
    return child > 0 && spawn_wait(child) == 0 ? json_loads(buffer_text(&answer), 0, NULL) : NULL;
}

static json_t *evict_all(struct worker *worker, UNUSED const void *context) {
    FOREACH_IN(tree, store_holdings(worker))
        quota_evict(tree);
    return json_object();
}

/* Whether nothing is left in it that a program wrote. */
static bool is_spent(const char *store) {
    bool spent = true;
    FOREACH_IN(name, folder_names(store))
        spent &= streq(name, "gdb-history") || after_prefix(name, SCRATCH_PREFIX) || rmdir(UNDER(store, name)) == 0;
    return spent;
}

/* An engine removes a container's config when that has gone, or with Docker has stopped. Our link to it then goes too.
 */
static void sweep(const char *id) {
    AUTO_FREE char *folder = path_under(STORES, id);
    AUTO_FREE char *link = path_under(folder, "config");
    if (access(link, F_OK) == 0 || errno != ENOENT)
        return;
    bool has_sent_files = unlink(link) == 0;
    bool spent = true;
    FOREACH_IN(account, folder_names(folder)) {
        CLEANUP(shelves_free) shelf_list shelves = {0};
        AUTO_FREE char *store = path_under(folder, account);
        if (has_sent_files)
            add_shelves(&shelves, id, account);
        VEC_FOREACH(shelf, shelves)
            json_decref(visit_in_child(&(struct worker){0}, shelf, evict_all, NULL));
        spent &= is_spent(store);
    }
    if (spent)
        folder_remove(folder);
}

int stores_sweep(void) {
    AUTO_CLOSE int turn = folder_lock(STORES, LOCK_EX);
    FOREACH_IN(id, folder_names(STORES))
        sweep(id);
    return 0;
}

/* A name may have been given to several in turn. */
static shelf_list find_shelves(const struct worker *worker) {
    const char *name = worker->asked->container;
    AUTO_FREE char *account = xformat("%u", worker->account.identity.uid);
    shelf_list shelves = {0};
    FOREACH_IN(id, folder_names(STORES)) {
        AUTO_JSON json_t *about = read_about(id);
        if (!name || streq(id, worker->grant->container_id) || streq(json_get_text(about, "name"), name) ||
            (strlen(name) >= SHORT_ID && after_prefix(id, name)))
            add_shelves(&shelves, id, account);
    }
    return shelves;
}

static int rank(const struct shelf *shelf, const char *current) {
    AUTO_JSON json_t *about = read_about(shelf->id);
    return 2 * streq(shelf->id, current) + (json_get_number(about, "uid") == shelf->status.st_uid);
}

bool stores_enter(struct worker *worker) {
    const char *current = worker->grant->container_id;
    CLEANUP(shelves_free) shelf_list shelves = find_shelves(worker);
    const struct shelf *best = NULL;
    VEC_FOREACH(shelf, shelves) {
        int lead = best ? rank(shelf, current) - rank(best, current) : 1;
        if (lead > 0 || (lead == 0 && shelf->status.st_mtime > best->status.st_mtime))
            best = shelf;
    }
    if (!best)
        return REFUSED("no-container", NULL, "%s", worker->grant->not_running);
    return shut_in(worker, best) || REFUSED("worker-failed", NULL, "Cannot enter the files of container %s: %s",
                                            worker->asked->container, strerror(errno));
}

/* Each path is given as the container's programs see it. */
static void join(json_t *all, json_t *part, const struct shelf *shelf) {
    AUTO_JSON json_t *about = read_about(shelf->id);
    JSON_MEMBERS(key, rows, all)
        JSON_FOREACH(row, json_object_get(part, key)) {
            AUTO_FREE char *path = xformat(STORE_FOLDER "%s", json_get_text_or(row, "path", ""));
            json_set_text(row, "path", path);
            json_object_set_new(row, "container",
                                json_pack("{sosO}", "id", json_text(shelf->id), "name",
                                          about ? json_object_get(about, "name") : json_null()));
            json_array_append(rows, row);
        }
}

json_t *stores_survey(struct worker *worker, store_visitor visit, const void *context) {
    const char *name = worker->asked->container;
    stores_sweep();
    CLEANUP(shelves_free) shelf_list shelves = find_shelves(worker);
    if (name && !*worker->grant->container_id && !shelves.count) {
        worker_refuse("no-container", NULL,
                      "There is no container '%s', and the board holds no files of one. 'jetson-debug files' lists all "
                      "that it holds",
                      name);
        return NULL;
    }
    json_t *all = json_pack("{s[]s[]}", "trees", "removed");
    VEC_FOREACH(shelf, shelves) {
        AUTO_JSON json_t *part = visit_in_child(worker, shelf, visit, context);
        join(all, part, shelf);
    }
    stores_sweep();
    return all;
}
