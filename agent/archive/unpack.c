#include "archive/unpack.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* What a step has made is lost if it meets damage. */
enum { STEP = 32 * 1024 };

/* The sizes become what was made and taken. Each library returns 0 at the end of a frame. */
static void step(struct unpacker *unpacker, char *out, size_t *made, size_t *taken) {
    const char *in = buffer_text(&unpacker->packed);
    size_t r = 0;
    if (has_suffix(unpacker->name, ".zst")) {
        ZSTD_inBuffer from = {in, *taken};
        ZSTD_outBuffer to = {out, *made};
        if (!unpacker->zstd)
            ZSTD_initDStream(unpacker->zstd = ZSTD_createDCtx());
        unpacker->damaged = ZSTD_isError(r = ZSTD_decompressStream(unpacker->zstd, &to, &from));
        *made = to.pos;
        *taken = from.pos;
    } else if (has_suffix(unpacker->name, ".lz4")) {
        if (!unpacker->lz4)
            LZ4F_createDecompressionContext(&unpacker->lz4, LZ4F_VERSION);
        unpacker->damaged = LZ4F_isError(r = LZ4F_decompress(unpacker->lz4, out, made, in, taken, NULL));
    } else {
        memcpy(out, in, *made = *taken = min_size(*made, *taken));
    }
    unpacker->in_frame = *made || *taken ? r != 0 : unpacker->in_frame;
}

size_t unpacker_read(struct unpacker *unpacker, char *out, size_t length) {
    size_t done = 0;
    while (done < length && !unpacker->damaged) {
        if (!unpacker->packed.length)
            buffer_read(&unpacker->packed, unpacker->fd);
        size_t made = min_size(length - done, STEP);
        size_t taken = unpacker->packed.length;
        step(unpacker, out + done, &made, &taken);
        buffer_drop(&unpacker->packed, taken);
        done += unpacker->damaged ? 0 : made;
        if (!made && !taken) {
            unpacker->damaged |= unpacker->in_frame;
            break;
        }
    }
    return done;
}

void unpacker_rewind(struct unpacker *unpacker) {
    ZSTD_freeDCtx(unpacker->zstd);
    if (unpacker->lz4)
        LZ4F_freeDecompressionContext(unpacker->lz4);
    buffer_free(&unpacker->packed);
    lseek(unpacker->fd, 0, SEEK_SET);
    *unpacker = (struct unpacker){unpacker->fd, unpacker->name};
}
