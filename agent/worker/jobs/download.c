/* Sends the host files of the board, as an archive. Each file that it asks for gets one entry, in order. A folder that
 * it asks for gets a listing, without content. */

#include <errno.h>
#include <string.h>

#include "archive/content.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"
#include "wire/container.h"
#include "worker/archives.h"
#include "worker/session/launch.h"
#include "worker/trees/listing.h"

struct wanted_file {
    struct entry entry; /* of the host's copy */
    struct buffer signature;
};

struct download_job {
    char *rootfs;
    VEC(struct wanted_file) files;
    size_t next;
    struct outgoing outgoing;
};

/* ~ stands for the folder in which a program of the board would start. Of a container that is not running, the
 * job has only the store. */
static bool locate(const struct worker *worker, struct entry *entry) {
    if (after_prefix(entry->name, "~/"))
        replace(&entry->name, xformat("%s%s", launch_folder(worker), entry->name + 1));
    if (*worker->grant->not_running && path_below(entry->name, STORE_FOLDER))
        replace(&entry->name, xformat("/%s", path_below(entry->name, STORE_FOLDER)));
    return entry->name[0] == '/';
}

static int read_files(struct worker *worker, struct download_job *download) {
    AUTO_ARCHIVE_READER struct archive_reader reader = {0};
    struct frame frame;
    struct wanted_file *last = NULL;
    int r = 0;
    for (uint64_t total = 0; (r = archives_read(worker, &reader, &frame)) > 0;) {
        if ((total += frame.length) > 2 * (uint64_t)MAX_SIGNATURES || download->files.count > MAX_ENTRIES_IN_TREE)
            return -E2BIG;
        if (frame.type == ARCHIVE_SIGNATURE && last)
            buffer_add(&last->signature, frame.data, frame.length);
        else if (!entry_read(&frame, &(last = VEC_ADD(download->files))->entry) || !locate(worker, &last->entry))
            return -EBADMSG;
    }
    return r;
}

static void add_file(struct download_job *download, const struct wanted_file *wanted, struct buffer *plain) {
    struct stat status;
    const char *path = wanted->entry.name;
    AUTO_CLOSE int fd = rootfs_open(after_prefix(path, "/proc/") ? NULL : download->rootfs, path, &status);
    if (fd < 0) {
        AUTO_ENTRY struct entry gone = entry_make(ENTRY_GONE, "", file_error(fd));
        entry_add(plain, &gone);
        return;
    }
    AUTO_ENTRY struct entry entry = entry_of("", &status, "");
    if (streq(entry.stamp, wanted->entry.stamp))
        entry.kind = ENTRY_SAME;
    else if (wanted->entry.size >= SMALLEST_DELTA && entry.size >= SMALLEST_DELTA)
        entry.kind = ENTRY_CHANGED;
    if (entry.kind != ENTRY_FILE) {
        entry_add(plain, &entry);
        return;
    }
    signature_read(&download->outgoing.signature, wanted->signature.data, wanted->signature.length);
    outgoing_begin(&download->outgoing, take_fd(&fd), &entry, plain);
}

static int add_answer(void *context, struct buffer *plain) {
    struct download_job *download = context;
    if (download->outgoing.hash) {
        outgoing_step(&download->outgoing, plain);
        return 1;
    }
    if (download->next == download->files.count)
        return 0;
    const struct wanted_file *wanted = &download->files.items[download->next++];
    if (wanted->entry.kind == ENTRY_FOLDER)
        listing_add(plain, wanted->entry.name);
    else
        add_file(download, wanted, plain);
    return 1;
}

int job_download(struct worker *worker) {
    /* A process in a container or a chroot sees other files than we do. If we may not look, they are all gone. */
    static struct download_job download;
    download.rootfs = worker->target ? xformat("/proc/%d/root/", worker->target) : NULL;
    int r = read_files(worker, &download);
    return r < 0 ? worker_refuse("bad-request", NULL, "The body is not an archive of absolute paths: %s", strerror(-r))
                 : archives_write(add_answer, &download) || frame_write(AGENT_FD, FRAME_DONE, NULL, 0) < 0;
}
