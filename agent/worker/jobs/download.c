/* Sends the host files of the board, as a parcel. Each file that it asks for gets one entry, in order. A folder that it
 * asks for gets an entry for all that is in it, by relative names and without content. */

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "parcel/content.h"
#include "probe/tree.h"
#include "worker/parcels.h"

struct wish {
    struct entry entry; /* of the host's copy */
    struct buffer signature;
};

struct download {
    char *tree;
    VEC(struct wish) wishes;
    size_t next, listed;
    struct outgoing outgoing;
};

static int read_wishes(struct worker *worker, struct download *download) {
    AUTO_PARCEL_READER struct parcel_reader reader = {0};
    struct frame frame;
    struct wish *last = NULL;
    int r = 0;
    for (uint64_t total = 0; (r = parcels_read(worker, &reader, &frame)) > 0;) {
        if ((total += frame.length) > 2 * (uint64_t)MAX_SIGNATURES || download->wishes.count > MAX_ENTRIES_IN_TREE)
            return -E2BIG;
        if (frame.type == PARCEL_SIGNATURE && last)
            buffer_add(&last->signature, frame.data, frame.length);
        else if (!entry_read(&frame, &(last = VEC_ADD(download->wishes))->entry) || last->entry.name[0] != '/')
            return -EBADMSG;
    }
    return r;
}

static void add_gone(struct buffer *plain, const char *name, int error) {
    AUTO_ENTRY struct entry gone = entry_make(ENTRY_GONE, name, file_error(error));
    entry_add(plain, &gone);
}

static void add_listing(struct download *download, const char *path, const char *name, struct buffer *plain) {
    struct stat status;
    AUTO_STRV struct strv children = {0};
    int r = (*name ? lstat : stat)(path, &status) < 0 ? -errno
            : S_ISDIR(status.st_mode)                 ? folder_list(path, &children)
                                                      : 0;
    if (r < 0 || ++download->listed > MAX_ENTRIES_IN_TREE) {
        add_gone(plain, name, r < 0 ? r : -EMFILE);
        return;
    }
    AUTO_FREE char *target = *name ? path_of_symlink(path) : NULL;
    AUTO_ENTRY struct entry entry = entry_of(name, &status, target ? target : "");
    if (target || S_ISDIR(status.st_mode) || S_ISREG(status.st_mode) || !*name)
        entry_add(plain, &entry);
    for (size_t i = 0; i < children.count && download->listed <= MAX_ENTRIES_IN_TREE; i++) {
        AUTO_FREE char *child_path = path_under(path, children.items[i]);
        AUTO_FREE char *child_name = *name ? path_under(name, children.items[i]) : xstrdup(children.items[i]);
        add_listing(download, child_path, child_name, plain);
    }
}

static void add_file(struct download *download, const struct wish *wish, struct buffer *plain) {
    struct stat status;
    const char *path = wish->entry.name;
    AUTO_CLOSE int fd = tree_open(after_prefix(path, "/proc/") ? NULL : download->tree, path, &status);
    if (fd < 0) {
        add_gone(plain, "", fd);
        return;
    }
    AUTO_ENTRY struct entry entry = entry_of("", &status, "");
    if (streq(entry.stamp, wish->entry.stamp))
        entry.kind = ENTRY_SAME;
    else if (wish->entry.size >= SMALLEST_DELTA && entry.size >= SMALLEST_DELTA)
        entry.kind = ENTRY_CHANGED;
    if (entry.kind != ENTRY_FILE) {
        entry_add(plain, &entry);
        return;
    }
    signature_read(&download->outgoing.signature, wish->signature.data, wish->signature.length);
    outgoing_begin(&download->outgoing, take_fd(&fd), &entry, plain);
}

static int add_answer(void *context, struct buffer *plain) {
    struct download *download = context;
    if (download->outgoing.hash) {
        outgoing_step(&download->outgoing, plain);
        return 1;
    }
    if (download->next == download->wishes.count)
        return 0;
    const struct wish *wish = &download->wishes.items[download->next++];
    if (wish->entry.kind == ENTRY_FOLDER)
        add_listing(download, wish->entry.name, "", plain);
    else
        add_file(download, wish, plain);
    return 1;
}

int job_download(struct worker *worker) {
    /* A process in a container or a chroot sees other files than we do. If we may not look, they are all gone. */
    json_int_t pid = json_get_number(worker->request, "pid");
    struct download download = {.tree = pid ? xformat("/proc/%lld/root/", pid) : NULL};
    int r = read_wishes(worker, &download);
    int code = r < 0
                   ? worker_refuse("bad-request", NULL, "The body is not a parcel of absolute paths: %s", strerror(-r))
                   : parcels_write(add_answer, &download) || frame_write(AGENT_FD, FRAME_DONE, NULL, 0) < 0;
    VEC_FOREACH(wish, download.wishes) {
        entry_free(&wish->entry);
        buffer_free(&wish->signature);
    }
    outgoing_drop(&download.outgoing);
    free(download.wishes.items);
    free(download.tree);
    return code;
}
