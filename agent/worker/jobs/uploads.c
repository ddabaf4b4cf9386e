/* Uploads of single files: a folder for each program, in the same store and quota as the trees. The command line uses
 * trees. */
#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "worker/trees/quota.h"
#include "worker/trees/store.h"

/* Gives the request's folder. A shared lock on it, which lasts as long as the job, keeps others from evicting it. */
static int open_folder(const struct worker *worker, char **folder) {
    const char *owner = worker->asked->owner ? worker->asked->owner : "";
    int r = store_folder(worker, "uploads", folder);
    replace(folder, path_under(*folder, worker->asked->folder));
    if (r < 0 || (r = folder_make(*folder, 0755)) < 0 || (r = folder_lock(*folder, LOCK_SH)) < 0)
        return r;
    fsetxattr(r, OWNER_ATTRIBUTE, owner, strlen(owner), 0);
    return futimens(r, NULL) < 0 ? -errno : 0;
}

static bool reserve(const struct worker *worker, const char *folder, uint64_t more, uint64_t replaced) {
    uint64_t size = store_size(folder) + more;
    return quota_reserve(worker, folder, size - min_size(size, replaced)) ||
           REFUSED("too-large", NULL,
                   "The files do not fit the upload quota of %u MB. Send less, clear %s, or raise 'upload-quota-mb' in "
                   "agent.conf",
                   worker->config.upload_quota_mb, FOLDER_OF(folder));
}

static mode_t mode_for(const struct described_file *file) {
    return file->executable ? 0755 : 0644;
}

int job_compare(struct worker *worker) {
    AUTO_FREE char *folder = NULL;
    int r = open_folder(worker, &folder);
    if (r < 0)
        return store_refuse(folder, r);
    AUTO_JSON json_t *missing = json_array();
    uint64_t more = 0;
    uint64_t replaced = 0;
    VEC_FOREACH(file, worker->asked->files) {
        AUTO_FREE char *path = path_under(folder, file->name);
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
    if (json_array_size(missing) && !reserve(worker, folder, more, replaced))
        return 0;
    return worker_send(FRAME_REPLY, json_pack("{sosO}", "path", json_text(folder), "missing", missing));
}

/* Returns 0, -ECONNRESET when the upload was cut off, or -EBADMSG when it is not what was announced. */
static int receive(struct worker *worker, const struct draft *draft) {
    void *hash = digest_begin();
    json_int_t left = (json_int_t)worker->asked->file.size;
    struct frame frame = {0};
    int r = 0;
    while (r == 0 && frame.type != FRAME_DONE) {
        if (!worker_read(worker, &frame))
            r = -ECONNRESET;
        else if ((left -= (json_int_t)frame.length) < 0)
            r = -EBADMSG;
        else if ((r = write_all(draft->fd, frame.data, frame.length)) == 0)
            digest_add(hash, frame.data, frame.length);
    }
    struct digest digest = digest_end(hash);
    return r == 0 && strcasecmp(digest.hex, worker->asked->file.sha256) != 0 ? -EBADMSG : r;
}

int job_store(struct worker *worker) {
    AUTO_FREE char *folder = NULL;
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = open_folder(worker, &folder);
    AUTO_FREE char *path = path_under(folder, worker->asked->file.name);
    if (r == 0 && !reserve(worker, folder, worker->asked->file.size, store_size(path)))
        return 0;
    if (r == 0)
        r = folder_make(FOLDER_OF(path), 0755);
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
