#include "archive/chunks.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "wire/frame.h"

enum { LEAST_BITS = 11, MOST_BITS = 18, USUAL_CHUNKS = 4096, SENT = offsetof(struct known_chunk, offset) };

void chunker_begin(struct chunker *chunker, int fd, unsigned bits) {
    uint64_t state = 1;
    *chunker = (struct chunker){.fd = fd, .bits = bits};
    /* Any random numbers would do, but both ends need the same. */
    for (size_t i = 0; i < COUNT(chunker->gear); i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        chunker->gear[i] = state ^ state >> 29;
    }
}

/* The top bits of the hash depend on the last 64 bytes alone. */
static size_t find_cut(const struct chunker *chunker, const unsigned char *bytes, size_t length) {
    uint64_t hash = 0;
    uint64_t rare = UINT64_MAX >> (chunker->bits - 1);
    for (size_t at = (size_t)1 << (chunker->bits - 1); at < length; at++)
        if ((hash = (hash << 1) + chunker->gear[bytes[at]]) < rare)
            return at + 1;
    return length;
}

int chunker_next(struct chunker *chunker) {
    size_t longest = (size_t)4 << chunker->bits;
    buffer_drop(&chunker->window, chunker->length);
    while (!chunker->ended && chunker->window.length < longest) {
        ssize_t count = buffer_read(&chunker->window, chunker->fd);
        if (count < 0)
            return (int)count;
        chunker->ended = !count;
    }
    chunker->length =
        find_cut(chunker, (unsigned char *)chunker->window.data, min_size(chunker->window.length, longest));
    return chunker->length > 0;
}

static struct known_chunk describe(const char *data, size_t length) {
    struct known_chunk chunk = {.length = (uint32_t)length};
    struct digest digest = digest_of(data, length);
    for (size_t i = 0; i < sizeof chunk.hash; i++)
        chunk.hash[i] = (unsigned char)hex_byte(digest.hex + 2 * i);
    return chunk;
}

void signature_add(struct buffer *out, const char *path) {
    AUTO_BUFFER struct buffer body = {0};
    struct stat status;
    struct chunker chunker;
    AUTO_CLOSE int fd = file_open(path, &status);
    if (fd < 0 || status.st_size < SMALLEST_DELTA)
        return;
    unsigned bits = LEAST_BITS;
    while (bits < MOST_BITS && status.st_size >> (bits + 1) > USUAL_CHUNKS)
        bits++;
    chunker_begin(&chunker, fd, bits);
    buffer_add_char(&body, (int)bits);
    while (body.length + SENT <= FRAME_LIMIT && chunker_next(&chunker) > 0) {
        struct known_chunk chunk = describe(chunker.window.data, chunker.length);
        buffer_add(&body, &chunk, SENT);
    }
    buffer_free(&chunker.window);
    frame_add(out, ARCHIVE_SIGNATURE, body.data, body.length);
}

static int compare(const void *left, const void *right) {
    return memcmp(left, right, SENT);
}

void signature_read(struct signature *signature, const char *data, size_t length) {
    signature_free(signature);
    if (length <= SENT || data[0] < LEAST_BITS || data[0] > MOST_BITS)
        return;
    signature->bits = (unsigned)data[0];
    for (uint64_t at = 1, offset = 0; at + SENT <= length; at += SENT) {
        struct known_chunk *chunk = VEC_ADD(signature->chunks);
        memcpy(chunk, data + at, SENT);
        chunk->offset = offset;
        offset += chunk->length;
    }
    qsort(signature->chunks.items, signature->chunks.count, sizeof(struct known_chunk), compare);
}

int64_t signature_find(const struct signature *signature, const char *data, size_t length) {
    if (!signature->chunks.count)
        return -1;
    struct known_chunk key = describe(data, length);
    const struct known_chunk *found =
        bsearch(&key, signature->chunks.items, signature->chunks.count, sizeof key, compare);
    return found ? (int64_t)found->offset : -1;
}

void signature_free(struct signature *signature) {
    free(signature->chunks.items);
    *signature = (struct signature){0};
}
