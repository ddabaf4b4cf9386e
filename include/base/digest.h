/* SHA-256, as lower-case hex. */
#pragma once

#include <gnutls/gnutls.h>

#include <gnutls/crypto.h>

struct digest {
    char hex[65];
};

struct digest digest_of(const void *data, size_t length);
gnutls_hash_hd_t digest_begin(void);
struct digest digest_end(gnutls_hash_hd_t hash);
/* 0, or a negative errno as file_open() gives. */
int digest_file(const char *path, struct digest *digest);
/* Whether text, which may be null, has the form of a digest. */
int is_digest(const char *text);
/* Random bytes as allocated hex. */
char *random_hex(size_t bytes);
