#include "base/digest.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

gnutls_hash_hd_t digest_begin(void) {
    gnutls_hash_hd_t hash = NULL;
    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) < 0)
        abort();
    return hash;
}

struct digest digest_end(gnutls_hash_hd_t hash) {
    unsigned char raw[32];
    struct digest digest;
    gnutls_hash_deinit(hash, raw);
    gnutls_hex_encode(&(gnutls_datum_t){raw, sizeof raw}, digest.hex, &(size_t){sizeof digest.hex});
    return digest;
}

struct digest digest_of(const void *data, size_t length) {
    gnutls_hash_hd_t hash = digest_begin();
    gnutls_hash(hash, data, length);
    return digest_end(hash);
}

int digest_file(const char *path, struct digest *digest) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    if (fd < 0)
        return fd;
    gnutls_hash_hd_t hash = digest_begin();
    char chunk[65536];
    ssize_t count = 0;
    while ((count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0)
        gnutls_hash(hash, chunk, (size_t)count);
    int r = count < 0 ? -errno : 0;
    *digest = digest_end(hash);
    return r;
}

int is_digest(const char *text) {
    return text && strspn(text, "0123456789abcdefABCDEF") == 64 && !text[64];
}

char *random_hex(size_t bytes) {
    AUTO_FREE char *raw = xzalloc(bytes);
    if (gnutls_rnd(GNUTLS_RND_KEY, raw, bytes) < 0)
        abort();
    return hex_encode(raw, bytes);
}
