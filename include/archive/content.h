/* A file's content in an archive: new bytes, ranges of the reader's older copy, and the SHA-256 of the whole. A zeroed
 * structure is idle, and each is so again after its file. */
#pragma once

#include "archive/chunks.h"
#include "archive/entry.h"
#include "base/digest.h"
#include "base/file.h"

struct outgoing {
    void *hash; /* null while idle */
    struct chunker chunker;
    struct signature signature; /* of the reader's copy; set it before, if there is one */
    char *stamp;
    uint64_t left;
    bool loose;
};

/* Takes the descriptor, and adds the entry. */
void outgoing_begin(struct outgoing *outgoing, int fd, const struct entry *entry, struct buffer *out);
/* Adds the next piece. The last is ARCHIVE_VOID if the file is no longer what its entry says, or cannot be read. */
void outgoing_step(struct outgoing *outgoing, struct buffer *out);
void outgoing_drop(struct outgoing *outgoing);

struct incoming {
    bool active;
    void *hash;
    struct draft draft;
    int basis;
    struct timespec modified;
    uint64_t left;
    int error; /* a negative errno: -ESTALE if it changed as it was sent, -EBADMSG if it is not what was sent */
    struct digest digest; /* afterwards */
    bool loose;           /* likewise: the writer's stamp will not show its next change */
};

/* `basis` is the file whose signature the writer has, if any. With no path, the content is passed over. */
void incoming_begin(struct incoming *incoming, const char *path, const struct entry *entry, const char *basis);
/* Takes the frames after the entry. True at the last: then the file is there, whole, or there is an error. */
bool incoming_take(struct incoming *incoming, const struct frame *frame);
void incoming_drop(struct incoming *incoming);
