#include "base/digest.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <gnutls/crypto.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* GnuTLS takes as long to load as the rest of a worker's start, and most jobs hash nothing. */
static void *from_gnutls(void **function, const char *name) {
    if (!*function && !(*function = dlsym(dlopen(DIGEST_LIBRARY, RTLD_NOW), name)))
        errx(1, "cannot load " DIGEST_LIBRARY);
    return *function;
}
#define GNUTLS(name) \
    __extension__({ \
        static void *function; \
        (__typeof__(&gnutls_##name))from_gnutls(&function, "gnutls_" #name); \
    })

void digest_load(void) {
    (void)GNUTLS(hash_init);
}

void *digest_begin(void) {
    gnutls_hash_hd_t hash = NULL;
    if (GNUTLS(hash_init)(&hash, GNUTLS_DIG_SHA256) < 0)
        abort();
    return hash;
}

void digest_add(void *hash, const void *data, size_t length) {
    GNUTLS(hash)(hash, data, length);
}

struct digest digest_end(void *hash) {
    unsigned char bytes[32];
    struct digest digest;
    GNUTLS(hash_deinit)(hash, bytes);
    AUTO_FREE char *hex = hex_encode(bytes, sizeof bytes);
    memcpy(digest.hex, hex, sizeof digest.hex);
    return digest;
}

struct digest digest_of(const void *data, size_t length) {
    void *hash = digest_begin();
    digest_add(hash, data, length);
    return digest_end(hash);
}

int digest_file(const char *path, struct digest *digest) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    if (fd < 0)
        return fd;
    void *hash = digest_begin();
    char chunk[65536];
    ssize_t count = 0;
    while ((count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0)
        digest_add(hash, chunk, (size_t)count);
    int r = count < 0 ? -errno : 0;
    *digest = digest_end(hash);
    return r;
}

int is_digest(const char *text) {
    return text && strspn(text, "0123456789abcdefABCDEF") == 64 && !text[64];
}

char *random_hex(size_t bytes) {
    AUTO_FREE char *raw = xzalloc(bytes);
    if (TEMP_FAILURE_RETRY(getrandom(raw, bytes, 0)) != (ssize_t)bytes)
        abort();
    return hex_encode(raw, bytes);
}
