/* Brings a project's tree up to date, as wire/tree.h describes.
 *
 * A request has the whole list, and then the content of any of its files. The answer lists those that are still
 * lacking, each with the signature of an older copy. So the host asks twice, or once if nothing has changed. */

#include <errno.h>
#include <sys/file.h>

#include "archive/content.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/tree.h"
#include "worker/archives.h"
#include "worker/trees/label.h"
#include "worker/trees/migrate.h"
#include "worker/trees/mirror.h"
#include "worker/trees/quota.h"
#include "worker/trees/store.h"

enum { TURN_MS = 10000 };

struct tree_job {
    struct worker *worker;
    struct archive_reader reader;
    json_t *note;
    char *top, *path;
    int lock;
    struct mirror mirror;
    size_t answered;
    uint64_t signatures;
    bool done;
};

static bool read_list(struct tree_job *job) {
    struct mirror *mirror = &job->mirror;
    struct frame frame = {0};
    for (struct entry entry = {0};
         mirror->wanted.count <= MAX_ENTRIES_IN_TREE && mirror->gone.count <= MAX_ENTRIES_IN_TREE &&
         archives_read(job->worker, &job->reader, &frame) > 0 && entry_read(&frame, &entry);
         entry = (struct entry){0})
        if (entry.kind == ENTRY_GONE)
            *VEC_ADD(mirror->gone) = entry;
        else
            *VEC_ADD(mirror->wanted) = entry;
    entries_sort(&mirror->gone);
    return frame.type == ARCHIVE_NOTE && entries_are_sound(&mirror->wanted) &&
           (job->note = json_loadb(frame.data, frame.length, 0, NULL));
}

/* Another project may have been sent the same file. */
static char *basis_of(const struct tree_job *job, const struct entry *file) {
    if (file->size < SMALLEST_DELTA)
        return NULL;
    AUTO_FREE char *path = record_path(job->path, file->name);
    AUTO_STRV struct strv others = access(path, F_OK) < 0 ? folder_names(job->top) : (struct strv){0};
    for (size_t i = 0; i < others.count && access(path, F_OK) < 0; i++) {
        replace(&path, record_path(UNDER(job->top, others.items[i]), file->name));
    }
    return access(path, F_OK) == 0 ? TAKE(path) : NULL;
}

/* A file that does not come whole is simply still lacking. */
static int receive(struct tree_job *job, struct entry *file) {
    CLEANUP(incoming_drop) struct incoming incoming = {0};
    AUTO_FREE char *basis = basis_of(job, file);
    struct entry stored = *file;
    struct frame frame;
    struct stat older;
    replace(&job->mirror.failed, record_path(job->path, file->name));
    /* gdb knows a new build by the second of its time. */
    if (stored.mode & S_IXUSR && stat(job->mirror.failed, &older) == 0 && older.st_mtime == stored.modified.tv_sec)
        stored.modified.tv_sec++;
    incoming_begin(&incoming, entry_is_lacking(file) ? job->mirror.failed : NULL, &stored, basis);
    do
        if (archives_read(job->worker, &job->reader, &frame) <= 0)
            return -ECONNRESET;
    while (!incoming_take(&incoming, &frame));
    if (!incoming.error)
        mirror_note(&job->mirror, file, incoming.digest.hex, incoming.loose);
    return incoming.error == -ESTALE || incoming.error == -EBADMSG || incoming.error == -ECANCELED ? 0 : incoming.error;
}

static int receive_all(struct tree_job *job) {
    AUTO_ENTRY struct entry named = {0};
    struct frame frame;
    int r = 0;
    while (r == 0 && (r = archives_read(job->worker, &job->reader, &frame)) > 0) {
        struct entry *file = entry_read(&frame, &named) ? entries_find(&job->mirror.wanted, named.name) : NULL;
        r = file && file->kind == ENTRY_FILE ? receive(job, file) : -EBADMSG;
    }
    return r;
}

static bool is_complete(const struct mirror *mirror) {
    VEC_FOREACH(entry, mirror->wanted)
        if (entry_is_lacking(entry))
            return false;
    return true;
}

static void add_lacking(struct tree_job *job, const struct entry *entry, struct buffer *plain) {
    AUTO_FREE char *basis = job->signatures < MAX_SIGNATURES ? basis_of(job, entry) : NULL;
    entry_add(plain, entry);
    size_t before = plain->length;
    if (basis)
        signature_add(plain, basis);
    job->signatures += plain->length - before;
}

static void add_other(struct tree_job *job, const struct entry *known, struct buffer *plain) {
    struct entry other = *known;
    other.mode =
        (mirror_is_held(&job->mirror, known->name) ? OTHER_HELD : 0) | (record_is_fetched(known) ? OTHER_FETCHED : 0);
    other.detail = known->kind == ENTRY_LINK ? known->detail : "";
    entry_add(plain, &other);
}

static int add_answer(void *context, struct buffer *plain) {
    struct tree_job *job = context;
    const struct mirror *mirror = &job->mirror;
    size_t at = job->answered++;
    if (at < mirror->wanted.count) {
        if (entry_is_lacking(&mirror->wanted.items[at]))
            add_lacking(job, &mirror->wanted.items[at], plain);
    } else if (at == mirror->wanted.count) {
        AUTO_JSON json_t *note = json_pack("{sososo}", "path", json_text(job->lock < 0 ? NULL : job->path), "kept",
                                           json_texts(&mirror->kept), "differing", json_texts(&mirror->differing));
        frame_add_json(plain, ARCHIVE_NOTE, note);
    } else if (json_get_flag(job->note, "others") && at - mirror->wanted.count <= mirror->others.count) {
        add_other(job, &mirror->others.items[at - mirror->wanted.count - 1], plain);
    } else {
        job->done = true;
    }
    return !job->done;
}

/* Whoever had the lock may have deleted the tree. */
static int lock_tree(const char *path, bool make) {
    struct stat status;
    for (int64_t deadline = now_ms() + TURN_MS; now_ms() < deadline; usleep(1000)) {
        int r = make ? folder_make(path, 0755) : 0;
        AUTO_CLOSE int lock = r < 0 ? r : folder_lock(path, LOCK_EX | LOCK_NB);
        if (lock >= 0 ? fstat(lock, &status) == 0 && status.st_nlink
                      : lock != -EWOULDBLOCK && !(make && r == 0 && lock == -ENOENT))
            return take_fd(&lock);
    }
    return -EBUSY;
}

static int open_tree(struct tree_job *job, bool make) {
    const struct job_description *asked = job->worker->asked;
    int r = store_folder(job->worker, "trees", &job->top);
    job->path = path_under(job->top, asked->folder);
    if (r < 0)
        return r;
    struct newcomer newcomer = {json_get_text(job->note, "host"), json_get_text(job->note, "project"),
                                json_get_flag(job->note, "marked"), &job->mirror.wanted};
    migrate_into(job->path, &newcomer);
    if ((job->lock = lock_tree(job->path, make)) < 0)
        return job->lock == -ENOENT ? 0 : job->lock;
    AUTO_JSON json_t *label = label_read(job->path);
    label_renew(label, asked->owner);
    json_set_text(label, "host", newcomer.host);
    json_set_text(label, "project", newcomer.project);
    if (make && !json_get_text(label, "program"))
        json_set_text(label, "program", json_get_text(job->note, "program"));
    job->mirror.run = asked->run;
    mirror_open(&job->mirror, job->path);
    return label_write(job->path, label);
}

static int refuse(const char *path, int error) {
    return error == -EBUSY ? worker_refuse("busy", NULL, "Another run of this project is using %s. Try again", path)
                           : store_refuse(path, error);
}

/* What only other runs needed goes first, where all would not fit. */
static bool reserve(struct tree_job *job) {
    struct mirror *mirror = &job->mirror;
    if (quota_reserve(job->worker, job->path, mirror_size(mirror, mirror->sheds)))
        return true;
    uint64_t least = mirror_size(mirror, mirror->sheds = true);
    return quota_reserve(job->worker, job->path, least) ||
           REFUSED("too-large", NULL,
                   "These %ju MB do not fit the upload quota of %u MB, with the files of the runs that are going "
                   "on. Leave some out with --exclude, or raise 'upload-quota-mb' in agent.conf",
                   (uintmax_t)(least >> 20), job->worker->config.upload_quota_mb);
}

static int update(struct tree_job *job) {
    struct mirror *mirror = &job->mirror;
    if (!reserve(job))
        return 0;
    int r = mirror_arrange(mirror);
    if (r < 0)
        return refuse(mirror->failed, r);
    r = receive_all(job);
    int finished = mirror_finish(mirror);
    if (r < 0)
        return refuse(mirror->failed, r);
    bool lease = json_get_flag(job->note, "hold") || !is_complete(mirror);
    r = finished < 0 ? finished : runs_note(job->path, mirror->run, lease ? &mirror->wanted : NULL);
    return r < 0 ? refuse(job->path, r) : archives_write(add_answer, job);
}

static int serve(struct tree_job *job) {
    if (!read_list(job))
        return worker_refuse("bad-request", NULL, "The body is not an archive with a sorted list of at most %d entries",
                             MAX_ENTRIES_IN_TREE);
    const char *purpose = json_get_text(job->note, "purpose");
    /* Release 1.1 names none, and has another idea of what a tree holds. */
    if (!purpose)
        return worker_refuse("bad-request", NULL,
                             "This command is too old for the board's agent. On the host, run 'sudo apt install "
                             "jetson-debug' to upgrade it");
    bool sends = streq(purpose, "send");
    if (sends && *job->worker->grant->not_running)
        return worker_refuse("no-container", NULL, "%s", job->worker->grant->not_running);
    int r = open_tree(job, sends);
    if (r == 0 && sends)
        return update(job);
    if (r == 0 && job->lock >= 0 && streq(purpose, "fetched"))
        r = mirror_note_fetched(&job->mirror);
    entries_free(&job->mirror.wanted);
    return r < 0 ? refuse(job->path, r) : archives_write(add_answer, job);
}

int job_mirror(struct worker *worker) {
    static struct tree_job job = {.lock = -1};
    job.worker = worker;
    int code = serve(&job);
    closep(&job.lock);
    /* Only now may the host start the session, or the next run. */
    if (job.done)
        frame_write(AGENT_FD, FRAME_DONE, NULL, 0);
    return code;
}
