/* Uploads of single files: a folder for each program, within a quota. The command line uses trees. */
#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <time.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "worker/trees/store.h"

struct store {
    char *top, *folder;
    int in_use; /* a shared lock on the folder, which keeps others from evicting it */
};

static void store_close(struct store *store) {
    free(store->top);
    free(store->folder);
    closep(&store->in_use);
}
#define AUTO_STORE CLEANUP(store_close)

static int store_open(const struct worker *worker, struct store *store) {
    int r = store_folder(worker, "uploads", &store->top);
    store->folder = path_under(store->top, worker->asked->folder);
    if (r == 0)
        r = folder_make(store->folder, 0755);
    store->in_use = r < 0 ? r : folder_lock(store->folder, LOCK_SH);
    if (store->in_use < 0)
        return store->in_use;
    /* The folder's time says when it was last used. Its files may have any name, so the owner is an attribute. */
    const char *owner = worker->asked->owner ? worker->asked->owner : "";
    fsetxattr(store->in_use, OWNER_ATTRIBUTE, owner, strlen(owner), 0);
    return futimens(store->in_use, NULL) < 0 ? -errno : 0;
}

struct tenant {
    char *path;
    time_t used;
    uint64_t size;
};

static int compare_use(const void *left, const void *right) {
    const struct tenant *a = left;
    const struct tenant *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

/* Removes folders that are old, and then the longest unused, until `more` bytes fit. False when they cannot. */
static bool make_room(const struct worker *worker, const struct store *store, uint64_t more, uint64_t replaced) {
    uint64_t quota = ((uint64_t)worker->config.upload_quota_mb << 20) + replaced;
    AUTO_VEC VEC(struct tenant) tenants = {0};
    if (store_size(store->folder) + more > quota)
        return false;
    uint64_t total = more;
    AUTO_STRV struct strv names = folder_names(store->top);
    STRV_FOREACH(name, names) {
        struct stat status;
        struct tenant *tenant = VEC_ADD(tenants);
        tenant->path = path_under(store->top, *name);
        tenant->used = lstat(tenant->path, &status) == 0 ? status.st_mtime : 0;
        total += tenant->size = store_size(tenant->path);
    }
    if (tenants.count)
        qsort(tenants.items, tenants.count, sizeof *tenants.items, compare_use);
    VEC_FOREACH(tenant, tenants) {
        bool unwanted = total > quota || tenant->used < time(NULL) - KEEP_SECONDS;
        AUTO_CLOSE int lock = unwanted ? folder_lock(tenant->path, LOCK_EX | LOCK_NB) : -1;
        if (lock >= 0) {
            folder_remove(tenant->path);
            total -= tenant->size;
        }
        free(tenant->path);
    }
    return total <= quota;
}

static int refuse_quota(const struct worker *worker, const struct store *store) {
    return worker_refuse(
        "too-large", NULL,
        "The files do not fit the upload quota of %u MB. Send less, clear %s, or raise 'upload-quota-mb' in agent.conf",
        worker->config.upload_quota_mb, store->top);
}

static mode_t mode_for(const struct described_file *file) {
    return file->executable ? 0755 : 0644;
}

int job_compare(struct worker *worker) {
    AUTO_STORE struct store store = {.in_use = -1};
    int r = store_open(worker, &store);
    if (r < 0)
        return store_refuse(store.folder, r);
    AUTO_JSON json_t *missing = json_array();
    uint64_t more = 0;
    uint64_t replaced = 0;
    VEC_FOREACH(file, worker->asked->files) {
        AUTO_FREE char *path = path_under(store.folder, file->name);
        struct stat status;
        struct digest digest;
        bool present = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
        if (present && (uint64_t)status.st_size == file->size && (status.st_mode & 0777) == mode_for(file) &&
            digest_file(path, &digest) == 0 && strcasecmp(digest.hex, file->sha256) == 0)
            continue;
        json_array_append_new(missing, json_text(file->name));
        more += file->size;
        replaced += present ? (uint64_t)status.st_size : 0;
    }
    if (json_array_size(missing) && !make_room(worker, &store, more, replaced))
        return refuse_quota(worker, &store);
    return worker_send(FRAME_REPLY, json_pack("{sosO}", "path", json_text(store.folder), "missing", missing));
}

/* Returns 0, -ECONNRESET when the upload was cut off, or -EBADMSG when it is not what was announced. */
static int receive(struct worker *worker, const struct draft *draft) {
    gnutls_hash_hd_t hash = digest_begin();
    json_int_t left = (json_int_t)worker->asked->file.size;
    struct frame frame = {0};
    int r = 0;
    while (r == 0 && frame.type != FRAME_DONE) {
        if (!worker_read(worker, &frame))
            r = -ECONNRESET;
        else if ((left -= (json_int_t)frame.length) < 0)
            r = -EBADMSG;
        else if ((r = write_all(draft->fd, frame.data, frame.length)) == 0)
            gnutls_hash(hash, frame.data, frame.length);
    }
    struct digest digest = digest_end(hash);
    return r == 0 && strcasecmp(digest.hex, worker->asked->file.sha256) != 0 ? -EBADMSG : r;
}

int job_store(struct worker *worker) {
    AUTO_STORE struct store store = {.in_use = -1};
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = store_open(worker, &store);
    AUTO_FREE char *path = path_under(store.folder, worker->asked->file.name);
    AUTO_FREE char *parent = path_folder(path);
    if (r == 0 && !make_room(worker, &store, worker->asked->file.size, store_size(path)))
        return refuse_quota(worker, &store);
    if (r == 0)
        r = folder_make(parent, 0755);
    if (r == 0)
        r = draft_open(&draft, path, mode_for(&worker->asked->file));
    if (r == 0)
        r = receive(worker, &draft);
    if (r == 0)
        r = draft_commit(&draft);
    if (r == -EBADMSG)
        return worker_refuse("bad-request", NULL,
                             "The content does not match its sha256; the file may have changed while it was sent");
    return r < 0 ? store_refuse(path, r) : worker_send(FRAME_REPLY, json_pack("{so}", "path", json_text(path)));
}
