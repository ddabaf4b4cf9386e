/* Sends the host, as one bundle, the files that its sysroot lacks. */
#include "base/text.h"
#include "probe/rootfs.h"
#include "wire/bundle.h"
#include "worker/worker.h"

enum { CHUNK = 256 * 1024 };

static bool flush(struct buffer *out) {
    int r = out->length ? frame_write(AGENT_FD, FRAME_DATA, out->data, out->length) : 0;
    buffer_clear(out);
    return r == 0;
}

/* False when the bundle cannot go on. Ending it short is how the host learns that. */
static bool add_file(const char *rootfs, const struct described_file *wanted, struct buffer *out) {
    struct stat status;
    const char *path = wanted->name;
    AUTO_CLOSE int fd = rootfs_open(after_prefix(path, "/proc/") ? NULL : rootfs, path, &status);
    AUTO_FREE char *stamp = fd < 0 ? NULL : bundle_stamp(&status);
    if (fd < 0 || streq(stamp, wanted->stamp)) {
        buffer_add_text(out, fd < 0 ? "gone\n" : "same\n");
        return true;
    }
    buffer_format(out, "file %jd %s\n", (intmax_t)status.st_size, stamp);
    for (off_t left = status.st_size; left > 0;) {
        ssize_t count = buffer_read(out, fd);
        if (count <= 0 || count > left || (out->length >= CHUNK && !flush(out)))
            return false;
        left -= count;
    }
    return true;
}

int job_libraries(struct worker *worker) {
    /* A process in a container or a chroot sees other files than we do. If we may not look, they are all "gone". */
    AUTO_FREE char *rootfs = worker->target ? xformat("/proc/%d/root/", worker->target) : NULL;
    AUTO_BUFFER struct buffer out = {0};
    VEC_FOREACH(wanted, worker->asked->files)
        if (!add_file(rootfs, wanted, &out))
            return 1;
    return !flush(&out) || frame_write(AGENT_FD, FRAME_DONE, NULL, 0) < 0;
}
