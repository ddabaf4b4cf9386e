/* Mirrors a host's tree, and lists or clears the account's trees.
 *
 * A request has the whole list, and then the content of any of its files. The answer lists those that are still
 * lacking, each with the signature of an older copy. So the host asks twice, or once if nothing has changed. */

#include <errno.h>

#include "base/path.h"
#include "parcel/content.h"
#include "worker/parcels.h"
#include "worker/trees/mirror.h"
#include "worker/trees/slot.h"
#include "worker/trees/store.h"

struct tree_job {
    struct worker *worker;
    struct parcel_reader reader;
    struct slot slot;
    struct mirror mirror;
    size_t answered;
    uint64_t signatures;
    bool done;
};

/* Gives the note at its end. */
static json_t *read_list(struct tree_job *job, uint64_t *size) {
    entry_list *entries = &job->mirror.entries;
    struct frame frame = {0};
    for (struct entry entry = {0}; entries->count <= MAX_ENTRIES_IN_TREE &&
                                   parcels_read(job->worker, &job->reader, &frame) > 0 && entry_read(&frame, &entry);
         entry = (struct entry){0}) {
        *VEC_ADD(*entries) = entry;
        *size += entry.size >> 40 ? (uint64_t)1 << 40 : entry.size;
    }
    return frame.type == PARCEL_NOTE && mirror_is_sound(entries) ? json_loadb(frame.data, frame.length, 0, NULL) : NULL;
}

static char *basis_of(const struct tree_job *job, const struct entry *file) {
    return file->size < SMALLEST_DELTA ? NULL : slot_find_copy(&job->slot, file->name);
}

/* A file that does not come whole is simply still lacking. */
static int receive(struct tree_job *job, struct entry *file) {
    CLEANUP(incoming_drop) struct incoming incoming = {0};
    AUTO_FREE char *basis = basis_of(job, file);
    struct entry stored = *file;
    struct frame frame;
    struct stat older;
    replace(&job->mirror.failed, mirror_path(&job->mirror, file->name));
    /* gdb knows a new build by the second of its time. */
    if (stat(job->mirror.failed, &older) == 0 && older.st_mtime == stored.modified.tv_sec && stored.mode & S_IXUSR)
        stored.modified.tv_sec++;
    incoming_begin(&incoming, job->mirror.failed, &stored, basis);
    do
        if (parcels_read(job->worker, &job->reader, &frame) <= 0)
            return -ECONNRESET;
    while (!incoming_take(&incoming, &frame));
    if (!incoming.error)
        mirror_note(&job->mirror, file, incoming.digest.hex);
    return incoming.error == -ESTALE || incoming.error == -EBADMSG ? 0 : incoming.error;
}

static int receive_all(struct tree_job *job) {
    AUTO_ENTRY struct entry named = {0};
    struct frame frame;
    int r = 0;
    while (r == 0 && (r = parcels_read(job->worker, &job->reader, &frame)) > 0) {
        struct entry *file = entry_read(&frame, &named) ? entries_find(&job->mirror.entries, named.name) : NULL;
        r = file && file->kind == ENTRY_FILE ? receive(job, file) : -EBADMSG;
    }
    return r;
}

static bool is_complete(const struct mirror *mirror) {
    VEC_FOREACH(entry, mirror->entries)
        if (entry_is_lacking(entry))
            return false;
    return true;
}

static int add_answer(void *context, struct buffer *plain) {
    struct tree_job *job = context;
    if (job->answered == job->mirror.entries.count) {
        AUTO_JSON json_t *note =
            json_pack("{soso}", "path", json_text(job->mirror.slot), "kept", json_texts(&job->mirror.kept));
        parcel_add_note(plain, note);
        job->done = true;
        return 0;
    }
    const struct entry *entry = &job->mirror.entries.items[job->answered++];
    if (!entry_is_lacking(entry))
        return 1;
    AUTO_FREE char *basis = job->signatures < MAX_SIGNATURES ? basis_of(job, entry) : NULL;
    entry_add(plain, entry);
    size_t before = plain->length;
    if (basis)
        signature_add(plain, basis);
    job->signatures += plain->length - before;
    return 1;
}

static int update(struct tree_job *job, bool *lease) {
    struct worker *worker = job->worker;
    uint64_t size = 0;
    AUTO_JSON json_t *note = read_list(job, &size);
    if (!note)
        return worker_refuse("bad-request", NULL, "The body is not a parcel with a sorted list of at most %d entries",
                             MAX_ENTRIES_IN_TREE);
    int r = slot_claim(worker, &job->slot);
    if (r < 0)
        return store_refuse(job->slot.top, r);
    if (!slot_reserve(worker, &job->slot, size, json_get_text(note, "program")))
        return worker_refuse(
            "too-large", NULL,
            "These %ju MB do not fit the upload quota of %u MB, with the files of the runs that are going "
            "on. Leave some out with --exclude, or raise 'upload-quota-mb' in agent.conf",
            (uintmax_t)(size >> 20), worker->config.upload_quota_mb);
    job->mirror.slot = job->slot.path;
    if ((r = mirror_arrange(&job->mirror)) < 0)
        return store_refuse(job->mirror.failed, r);
    r = receive_all(job);
    int finished = mirror_finish(&job->mirror);
    if (r < 0 || finished < 0)
        return store_refuse(r < 0 ? job->mirror.failed : job->slot.path, r < 0 ? r : finished);
    *lease = json_get_flag(note, "hold") || !is_complete(&job->mirror);
    return parcels_write(add_answer, job);
}

int job_mirror(struct worker *worker) {
    struct tree_job job = {.worker = worker, .slot = SLOT_NONE};
    bool lease = false;
    int code = update(&job, &lease);
    slot_leave(&job.slot, lease && code == 0);
    /* Only now may the host start the session, or the next run. */
    if (job.done)
        frame_write(AGENT_FD, FRAME_DONE, NULL, 0);
    mirror_free(&job.mirror);
    parcel_reader_free(&job.reader);
    return code;
}

static int list(struct worker *worker, bool clear) {
    static const char *const kinds[] = {"trees", "uploads"};
    json_t *trees = json_array();
    for (size_t i = 0; i < COUNT(kinds); i++) {
        AUTO_FREE char *top = NULL;
        if (store_folder(worker, kinds[i], &top) == 0)
            slots_list(top, clear, trees);
    }
    return worker_send(FRAME_REPLY,
                       json_pack("{sosI}", "trees", trees, "quota", (json_int_t)worker->config.upload_quota_mb << 20));
}

int job_list_trees(struct worker *worker) {
    return list(worker, false);
}

int job_clear_trees(struct worker *worker) {
    return list(worker, true);
}
