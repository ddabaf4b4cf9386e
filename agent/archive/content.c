#include "archive/content.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "wire/bundle.h"

enum { STEP = 256 * 1024, COARSEST_SECONDS = 2 };

struct reused_range {
    uint64_t offset, length;
};

/* A write through a mapping sets the times only once, and no write sets them twice in one tick of the file system's
 * clock. */
static bool may_change_unseen(int fd) {
    struct stat status;
    struct timespec tick;
    if (fstat(fd, &status) < 0 || clock_gettime(CLOCK_REALTIME_COARSE, &tick) < 0)
        return true;
    bool fresh = status.st_ctim.tv_nsec ? status.st_ctime == tick.tv_sec && status.st_ctim.tv_nsec >= tick.tv_nsec
                                        : labs(tick.tv_sec - status.st_ctime) <= COARSEST_SECONDS;
    return fresh || file_has_writer(fd);
}

void outgoing_begin(struct outgoing *outgoing, int fd, const struct entry *entry, struct buffer *out) {
    outgoing->loose = may_change_unseen(fd);
    entry_add(out, entry);
    chunker_begin(&outgoing->chunker, fd, outgoing->signature.bits);
    outgoing->hash = digest_begin();
    outgoing->stamp = xstrdup(entry->stamp);
    outgoing->left = entry->size;
}

void outgoing_drop(struct outgoing *outgoing) {
    if (outgoing->hash) {
        digest_end(outgoing->hash);
        closep(&outgoing->chunker.fd);
    }
    buffer_free(&outgoing->chunker.window);
    signature_free(&outgoing->signature);
    free(outgoing->stamp);
    *outgoing = (struct outgoing){0};
}

static bool read_piece(struct outgoing *outgoing) {
    struct chunker *chunker = &outgoing->chunker;
    if (outgoing->signature.chunks.count)
        return chunker_next(chunker) > 0 && chunker->length <= outgoing->left;
    buffer_clear(&chunker->window);
    buffer_read(&chunker->window, chunker->fd);
    chunker->length = chunker->window.length;
    return chunker->length && chunker->length <= outgoing->left;
}

static void add_range(struct buffer *out, struct reused_range *range) {
    if (range->length)
        frame_add(out, ARCHIVE_REUSE, range, sizeof *range);
    *range = (struct reused_range){0};
}

static void seal(struct outgoing *outgoing, struct buffer *out) {
    struct stat status;
    AUTO_FREE char *stamp = fstat(outgoing->chunker.fd, &status) == 0 ? bundle_stamp(&status) : NULL;
    struct digest digest = digest_end(TAKE(outgoing->hash));
    bool whole = !outgoing->left && streq(stamp, outgoing->stamp);
    frame_add(out,
              !whole            ? ARCHIVE_VOID
              : outgoing->loose ? ARCHIVE_LOOSE
                                : ARCHIVE_SEAL,
              digest.hex, strlen(digest.hex));
    closep(&outgoing->chunker.fd);
    outgoing_drop(outgoing);
}

void outgoing_step(struct outgoing *outgoing, struct buffer *out) {
    const struct chunker *chunker = &outgoing->chunker;
    struct reused_range reused = {0};
    bool sound = true;
    for (size_t done = 0; done < STEP && outgoing->left && (sound = read_piece(outgoing)); done += chunker->length) {
        int64_t offset = signature_find(&outgoing->signature, chunker->window.data, chunker->length);
        digest_add(outgoing->hash, chunker->window.data, chunker->length);
        outgoing->left -= chunker->length;
        if (offset != (int64_t)(reused.offset + reused.length))
            add_range(out, &reused);
        if (offset < 0)
            frame_add(out, ARCHIVE_BYTES, chunker->window.data, chunker->length);
        else
            reused = (struct reused_range){(uint64_t)offset - reused.length, reused.length + chunker->length};
    }
    add_range(out, &reused);
    if (!sound || !outgoing->left)
        seal(outgoing, out);
}

void incoming_begin(struct incoming *incoming, const char *path, const struct entry *entry, const char *basis) {
    *incoming = (struct incoming){.active = true,
                                  .hash = digest_begin(),
                                  .draft = DRAFT_NONE,
                                  .basis = basis ? file_open(basis, NULL) : -1,
                                  .modified = entry->modified,
                                  .left = entry->size};
    incoming->error = path ? draft_open(&incoming->draft, path, entry->mode) : -ECANCELED;
}

void incoming_drop(struct incoming *incoming) {
    if (!incoming->active)
        return;
    incoming->active = false;
    if (incoming->hash)
        digest_end(TAKE(incoming->hash));
    draft_drop(&incoming->draft);
    if (incoming->basis >= 0)
        closep(&incoming->basis);
}

static int store(struct incoming *incoming, const char *data, size_t length) {
    if (length > incoming->left)
        return -EBADMSG;
    incoming->left -= length;
    digest_add(incoming->hash, data, length);
    return write_all(incoming->draft.fd, data, length);
}

static int reuse(struct incoming *incoming, const struct frame *frame) {
    struct reused_range range;
    char piece[65536];
    int r = frame->length == sizeof range ? 0 : -EBADMSG;
    for (memcpy(&range, frame->data, r == 0 ? sizeof range : 0); r == 0 && range.length;) {
        ssize_t count = pread(incoming->basis, piece, min_size(sizeof piece, range.length), (off_t)range.offset);
        r = count > 0 ? store(incoming, piece, (size_t)count) : -EBADMSG;
        range = (struct reused_range){range.offset + (uint64_t)count, range.length - (uint64_t)count};
    }
    return r;
}

static int finish(struct incoming *incoming, const struct frame *seal) {
    struct digest digest = incoming->digest = digest_end(TAKE(incoming->hash));
    incoming->loose = seal->type == ARCHIVE_LOOSE;
    if (seal->type != ARCHIVE_SEAL && !incoming->loose)
        return seal->type == ARCHIVE_VOID ? -ESTALE : -EBADMSG;
    if (incoming->left || seal->length != strlen(digest.hex) || memcmp(seal->data, digest.hex, seal->length) != 0)
        return -EBADMSG;
    futimens(incoming->draft.fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, incoming->modified});
    return draft_commit(&incoming->draft);
}

bool incoming_take(struct incoming *incoming, const struct frame *frame) {
    bool last = frame->type != ARCHIVE_BYTES && frame->type != ARCHIVE_REUSE;
    if (!incoming->error)
        incoming->error = last                           ? finish(incoming, frame)
                          : frame->type == ARCHIVE_REUSE ? reuse(incoming, frame)
                                                         : store(incoming, frame->data, frame->length);
    if (last)
        incoming_drop(incoming);
    return last;
}
